// Interpolation is separable, so each axis is resampled in turn. Wherever the scale is a ratio of
// integers, the nearest element is found in integers, so that no rounding error breaks a tie.

#include "compiler/ops/common/resample.h"

#include "compiler/ops/common/interpolation.h"
#include "compiler/ops/common/support.h"

namespace limber::compiler {
namespace {

using Method = Resampling::Method;

// The points (place * slope + offset) / divisor, for each place in a result. The divisor is
// positive.
struct ExactPoints {
  Expr slope;
  Expr offset;
  Expr divisor;

  // The points that, when rounded down, give what `rounding` makes of these.
  ExactPoints Shifted(Rounding rounding) const {
    switch (rounding) {
      case Rounding::kPreferFloor:
        return {2 * slope, 2 * offset + divisor - 1, 2 * divisor};
      case Rounding::kPreferCeil:
        return {2 * slope, 2 * offset + divisor, 2 * divisor};
      case Rounding::kCeil:
        return {slope, offset + divisor - 1, divisor};
      default:
        return *this;
    }
  }
};

ExactPoints FindExactPoints(Coordinates coordinates, const Expr& from, const Expr& to,
                            const Ratio& scale) {
  const Expr above = Max(scale.numerator, 1);
  const Expr& below = scale.denominator;
  switch (coordinates) {
    case Coordinates::kHalfPixel:
      return {2 * below, below - above, 2 * above};
    case Coordinates::kHalfPixelSymmetric:
      return {2 * below, below - above + from * above - to * below, 2 * above};
    case Coordinates::kPytorchHalfPixel:
      return {2 * below, Select(Equal(to, 1), 0, below - above), 2 * above};
    case Coordinates::kHalfPixelForNearest:
      return {2 * below, below, 2 * above};
    case Coordinates::kAsymmetric:
      return {below, 0, above};
    case Coordinates::kAlignCorners:
      return {from - 1, 0, Max(to - 1, 1)};
    case Coordinates::kCrop:
      break;
  }
  Fail("a crop has no exact points");
}

// `values`, followed by `count` axes of size 1.
Tensor Before(int count, const Tensor& values) {
  Exprs shape = values.shape();
  shape.insert(shape.end(), count, Expr(1));
  return values.Reshaped(shape);
}

Tensor Gather(const Tensor& x, const Stretch& stretch, const Tensor& positions) {
  return x.Apply("take", {positions, Atom::Scalar(stretch.axis), Atom::String("clip")});
}

// Where each position of the result falls in the data.
Tensor SourcePoints(const Resampling& how, const Stretch& stretch) {
  const Tensor& scale = stretch.scale.tensor;
  const Tensor places = Positions(scale.builder(), stretch.to).As(scale.dtype());
  const Tensor length = TensorOf(scale.builder(), stretch.to, scale.dtype());
  const Tensor is_single = length.Equals(1);
  const Tensor centres = (places + 0.5) / scale;
  const Expr last = stretch.from - 1;
  const Expr steps = Max(stretch.to - 1, 1);
  switch (how.coordinates) {
    case Coordinates::kHalfPixel:
      return centres - 0.5;
    case Coordinates::kHalfPixelSymmetric:
      return centres - 0.5 - (length / scale - stretch.from) / 2;
    case Coordinates::kPytorchHalfPixel:
      return (centres - 0.5).Except(is_single, 0);
    case Coordinates::kAlignCorners:
      return places * last / steps;
    case Coordinates::kAsymmetric:
      return places / scale;
    case Coordinates::kHalfPixelForNearest:
      return how.shifts_unscaled_axes ? centres : Where(scale.Equals(1), places, centres);
    case Coordinates::kCrop:
      break;
  }
  const Tensor& start = stretch.region->first.tensor;
  const Tensor& end = stretch.region->second.tensor;
  return Where(is_single, (start + end) / 2 * last,
               start * last + places * (end - start) * last / steps);
}

Tensor Rounded(const Tensor& points, Rounding rule) {
  if (rule == Rounding::kPreferFloor) return (points - 0.5).Apply("ceil");
  if (rule == Rounding::kPreferCeil) return (points + 0.5).Apply("floor");
  return points.Apply(rule == Rounding::kCeil ? "ceil" : "floor");
}

Tensor Nearest(const Resampling& how, const Stretch& stretch, const Tensor& points, Rounding rule) {
  const auto by = [&](Rounding simpler) { return Nearest(how, stretch, points, simpler); };
  if (rule == Rounding::kCeilIfShrinking) {
    return Where(stretch.scale.tensor < 1, by(Rounding::kCeil), by(Rounding::kFloor));
  }
  if (rule == Rounding::kPreferEven) {
    const Tensor low = by(Rounding::kPreferFloor);
    return Where((low % 2).Equals(0), low, by(Rounding::kPreferCeil));
  }
  const std::optional<Ratio>& scale = stretch.scale.ratio;
  if (!scale || how.coordinates == Coordinates::kCrop)
    return Rounded(points, rule).As(DType::kInt64);
  ExactPoints exact = FindExactPoints(how.coordinates, stretch.from, stretch.to, *scale);
  if (how.coordinates == Coordinates::kHalfPixelForNearest && !how.shifts_unscaled_axes) {
    exact.offset = Select(Equal(scale->numerator, scale->denominator), 0, exact.offset);
  }
  exact = exact.Shifted(rule);
  return (Positions(points.builder(), stretch.to) * exact.slope + exact.offset)
      .With("floor_divide", exact.divisor);
}

// When shrinking, the filter grows to cover every element. Its reach need only be a bound, and
// however a size was rounded, the scale is at least (to - 1/2) / from.
Filter Antialiased(const Filter& filter, const Stretch& stretch) {
  const Expr reach = CeilDivide(2 * filter.reach * stretch.from, Max(2 * stretch.to - 1, 1));
  const Tensor shrinkage = stretch.scale.tensor.AtMost(1);
  return {Simplify(Max(reach, filter.reach)), [=](const Tensor& distances) {
            return filter.weigh(distances * shrinkage.As(distances.dtype()));
          }};
}

Tensor Blend(const Tensor& x, const Resampling& how, const Stretch& stretch, const Tensor& points) {
  const Filter filter =
      how.method == Method::kLinear ? LinearFilter() : CubicFilter(how.cubic_slope);
  Taps taps =
      TapsAround(points.As(x.dtype()), how.is_antialiased ? Antialiased(filter, stretch) : filter);
  if (how.excludes_outside) taps = InsideOnly(taps, stretch.from);
  if (how.excludes_outside || how.is_antialiased) {
    const Tensor total = taps.weights.Along("sum", 0);
    taps.weights = taps.weights / total.Except(total.Equals(0), 1);
  }
  const auto terms = [&](const Tensor& positions, const Tensor& weights) {
    return Weighted(Gather(x, stretch, positions), Before(x.rank() - 1 - stretch.axis, weights));
  };
  if (how.is_antialiased) return terms(taps.positions, taps.weights).Sum(stretch.axis);
  // With its few taps written out, an image keeps its rank, and so can keep its layout.
  const auto term = [&](int tap) {
    return terms(taps.positions.At(0, tap), taps.weights.At(0, tap));
  };
  Tensor total = term(0);
  for (int tap = 1; tap < 2 * filter.reach->integer; ++tap) total = total + term(tap);
  return total;
}

bool ChangesNothing(const Stretch& stretch) {
  const auto& region = stretch.region;
  return stretch.scale.known == 1 &&
         (!region || (region->first.known == 0 && region->second.known == 1));
}

}  // namespace

Tensor Resample(const Tensor& x, const Resampling& how, const std::vector<Stretch>& stretches) {
  const bool is_blended = how.method != Method::kNearest;
  const bool fits_float32 = x.dtype() == DType::kFloat32 || ByteSize(x.dtype()) < 4;
  const DType real = fits_float32 ? DType::kFloat32 : DType::kFloat64;
  Tensor y = is_blended ? x.As(real) : x;
  std::vector<Tensor> outside;
  for (const Stretch& stretch : stretches) {
    if (ChangesNothing(stretch)) continue;
    const Tensor points = SourcePoints(how, stretch);
    y = is_blended ? Blend(y, how, stretch, points)
                   : Gather(y, stretch, Nearest(how, stretch, points, how.rounding));
    if (how.coordinates != Coordinates::kCrop) continue;
    outside.push_back(
        Before(x.rank() - 1 - stretch.axis, (points < 0) | (points > stretch.from - 1)));
  }
  for (const Tensor& is_outside : outside) y = y.Except(is_outside, how.extrapolation);
  return (is_blended && !IsFloat(x.dtype()) ? y.Apply("round") : y).As(x.dtype());
}

}  // namespace limber::compiler
