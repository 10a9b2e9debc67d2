// ONNX's Resize and Upsample. Interpolation is separable, so each axis is resampled in turn.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/frontend/onnx/converters/operands.h"
#include "compiler/ops/common/interpolation.h"
#include "compiler/ops/common/nearest.h"
#include "compiler/ops/common/support.h"
#include "limber/value.h"
#include "vm/base/elements.h"

namespace limber::compiler::onnx {
namespace {

// Scales and coordinates are float32 whatever the data, as in ONNX Runtime. The nearest element is
// found in integers wherever the scale is a ratio of them.
constexpr DType kCoordinateDType = DType::kFloat32;

enum class Mode : uint8_t { kNearest, kLinear, kCubic };
enum class AspectRatio : uint8_t { kStretch, kNotLarger, kNotSmaller };

// An element of a vector of floats.
struct Factor {
  Tensor tensor;
  std::optional<double> known;
  std::optional<Ratio> ratio = std::nullopt;  // The same, exactly.
};

constexpr double kLargestScale = 1 << 20;

// A small multiple of 1/64 is taken as a ratio. Any other float stands for some decimal fraction.
Factor KnownFactor(Builder& builder, double value) {
  constexpr int64_t kDenominator = 64;
  Factor factor = {Tensor(builder, Atom::Constant(Real(kCoordinateDType, value))), value};
  const double steps = value * kDenominator;
  if (value > 0 && value <= kLargestScale && steps == std::floor(steps)) {
    const auto numerator = static_cast<int64_t>(steps);
    const int64_t common = std::gcd(numerator, kDenominator);
    factor.ratio = {numerator / common, kDenominator / common};
  }
  return factor;
}

void RequireCount(size_t given, size_t count, const char* name) {
  if (given != count) Fail(name, " has ", given, " values, but needs ", count);
}

std::vector<Factor> ReadFactors(NodeView& node, int position, size_t count, const char* name) {
  Builder& builder = node.builder();
  const Atom vector = InputOfRank(node, position, 1);
  RequireFloat(vector);
  builder.RequireEqual(vector.shape()[0], count, absl::StrCat(name, " has the wrong length"));
  // Exporters join constant ones, for the batch and the channels, to the scales that matter.
  const Binding* binding = builder.FindBinding(vector);
  const bool is_joined = binding != nullptr && binding->Is("concat");
  std::vector<std::optional<double>> known;
  for (const Atom& part : is_joined ? binding->arguments[0].fields() : Atoms{vector}) {
    if (!part.IsConstant()) break;
    for (int64_t i = 0; i < part.tensor().element_count(); ++i) {
      known.emplace_back(LoadReal(part.dtype(), part.tensor().data(), i));
    }
  }
  known.resize(count);
  std::vector<Factor> factors;
  for (int64_t i = 0; i < std::ssize(known); ++i) {
    factors.push_back(known[i]
                          ? KnownFactor(builder, *known[i])
                          : Factor{TensorInput(node, position).At(0, i).As(kCoordinateDType), {}});
  }
  return factors;
}

// What becomes of one axis.
struct Stretch {
  int axis;
  Expr from;
  Expr to;
  Factor scale;
  // The part of the axis that tf_crop_and_resize takes, from 0 to 1.
  std::optional<std::pair<Factor, Factor>> region = std::nullopt;

  bool ChangesNothing() const {
    return scale.known == 1 && (!region || (region->first.known == 0 && region->second.known == 1));
  }
};

// floor(size * scale). It stays symbolic for the scales that make the product exact.
Expr ScaledSize(const Expr& size, const Factor& scale) {
  if (scale.ratio) return FloorDivide(size * scale.ratio->numerator, scale.ratio->denominator);
  if (scale.known) {
    if (!(*scale.known > 0 && *scale.known <= kLargestScale)) {
      Fail("a scale is ", *scale.known, ", but must be above 0 and at most ", kLargestScale);
    }
    if (const std::optional<int64_t> literal = size.AsInteger()) {
      const float product = static_cast<float>(*literal) * static_cast<float>(*scale.known);
      return static_cast<int64_t>(std::min(product, static_cast<float>(kBeyondAnySize)));
    }
  }
  return (scale.tensor * size).Apply("floor").AsSize();
}

std::vector<Stretch> ByScales(const Atom& x, const std::vector<int>& axes,
                              const std::vector<Factor>& scales) {
  std::vector<Stretch> stretches;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Expr& from = x.shape()[axes[i]];
    stretches.push_back({axes[i], from, ScaledSize(from, scales[i]), scales[i]});
  }
  return stretches;
}

std::vector<Stretch> BySizes(const Tensor& x, const std::vector<int>& axes, const Exprs& given) {
  Builder& builder = x.builder();
  RequireCount(given.size(), axes.size(), "sizes");
  const Exprs sizes = RequireSizes(builder, given);
  std::vector<Stretch> stretches;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Expr& from = x.shape()[axes[i]];
    const Factor scale =
        builder.analyzer().CanProveEqual(from, sizes[i])
            ? KnownFactor(builder, 1)
            : Factor{
                  TensorOf(builder, sizes[i], kCoordinateDType) / from, {}, Ratio{sizes[i], from}};
    stretches.push_back({axes[i], from, sizes[i], scale});
  }
  return stretches;
}

// Gives every axis the least of the scales, or the greatest.
std::vector<Stretch> WithOneScale(const std::vector<Stretch>& stretches, bool takes_least) {
  std::vector<Stretch> uniform;
  for (Stretch stretch : stretches) {
    Tensor scale = stretch.scale.tensor;
    Ratio ratio = *stretches[0].scale.ratio;
    for (const Stretch& other : stretches) {
      const Expr rounded =
          FloorDivide(2 * other.to * stretch.from + other.from, Max(2 * other.from, 1));
      stretch.to = takes_least ? Min(stretch.to, rounded) : Max(stretch.to, rounded);
      scale = takes_least ? scale.AtMost(other.scale.tensor) : scale.AtLeast(other.scale.tensor);
      const Expr gain = other.to * ratio.denominator - ratio.numerator * other.from;
      const Expr is_chosen = Simplify(takes_least ? Less(gain, 0) : Less(0, gain));
      ratio = {Select(is_chosen, other.to, ratio.numerator),
               Select(is_chosen, other.from, ratio.denominator)};
    }
    stretch.to = Simplify(stretch.to);
    stretch.scale = {scale, std::nullopt, ratio};
    uniform.push_back(stretch);
  }
  return uniform;
}

// The defaults are the meaning before opset 11.
struct Resampler {
  Mode mode;
  Coordinates coordinates = Coordinates::kAsymmetric;
  std::optional<Rounding> rounding = std::nullopt;  // Without one, up if the axis shrinks.
  double cubic_slope = -0.75;
  bool excludes_outside = false;
  bool is_antialiased = false;
  double extrapolation = 0;

  Tensor Resample(const Tensor& x, const std::vector<Stretch>& stretches) const {
    const bool is_blended = mode != Mode::kNearest;
    const bool fits_float32 = x.dtype() == DType::kFloat32 || ByteSize(x.dtype()) < 4;
    const DType real = fits_float32 ? DType::kFloat32 : DType::kFloat64;
    Tensor y = is_blended ? x.As(real) : x;
    std::vector<Tensor> outside;
    for (const Stretch& stretch : stretches) {
      if (stretch.ChangesNothing()) continue;
      const Tensor points = SourcePoints(stretch);
      y = is_blended ? Blend(y, stretch, points) : Gather(y, stretch, Nearest(stretch, points));
      if (coordinates != Coordinates::kCrop) continue;
      outside.push_back(
          Before(x.rank() - 1 - stretch.axis, (points < 0) | (points > stretch.from - 1)));
    }
    for (const Tensor& is_outside : outside) y = y.Except(is_outside, extrapolation);
    return (is_blended && !IsFloat(x.dtype()) ? y.Apply("round") : y).As(x.dtype());
  }

 private:
  // `values`, followed by `count` axes of size 1.
  static Tensor Before(int count, const Tensor& values) {
    Exprs shape = values.shape();
    shape.insert(shape.end(), count, Expr(1));
    return values.Reshaped(shape);
  }

  static Tensor Gather(const Tensor& x, const Stretch& stretch, const Tensor& positions) {
    return x.Apply("take", {positions, Atom::Scalar(stretch.axis), Atom::String("clip")});
  }

  // Where each position of the result falls in the data.
  Tensor SourcePoints(const Stretch& stretch) const {
    const Tensor& scale = stretch.scale.tensor;
    const Tensor places = Positions(scale.builder(), stretch.to).As(kCoordinateDType);
    const Tensor length = TensorOf(scale.builder(), stretch.to, kCoordinateDType);
    const Tensor is_single = length.Equals(1);
    const Tensor centres = (places + 0.5) / scale;
    const Expr last = stretch.from - 1;
    const Expr steps = Max(stretch.to - 1, 1);
    switch (coordinates) {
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
        return Where(scale.Equals(1), places, centres);
      case Coordinates::kCrop:
        break;
    }
    const Tensor& start = stretch.region->first.tensor;
    const Tensor& end = stretch.region->second.tensor;
    return Where(is_single, (start + end) / 2 * last,
                 start * last + places * (end - start) * last / steps);
  }

  Tensor Nearest(const Stretch& stretch, const Tensor& points) const {
    if (rounding) return Nearest(stretch, points, *rounding);
    return Where(stretch.scale.tensor < 1, Nearest(stretch, points, Rounding::kCeil),
                 Nearest(stretch, points, Rounding::kFloor));
  }

  Tensor Nearest(const Stretch& stretch, const Tensor& points, Rounding rule) const {
    const std::optional<Ratio>& scale = stretch.scale.ratio;
    if (!scale || coordinates == Coordinates::kCrop) return Rounded(points, rule).As(DType::kInt64);
    ExactPoints exact = ExactPoints::Of(coordinates, stretch.from, stretch.to, *scale);
    if (coordinates == Coordinates::kHalfPixelForNearest) {
      exact.offset = Select(Equal(scale->numerator, scale->denominator), 0, exact.offset);
    }
    exact = exact.Shifted(rule);
    return (Positions(points.builder(), stretch.to) * exact.slope + exact.offset)
        .With("floor_divide", exact.divisor);
  }

  static Tensor Rounded(const Tensor& points, Rounding rule) {
    if (rule == Rounding::kPreferFloor) return (points - 0.5).Apply("ceil");
    if (rule == Rounding::kPreferCeil) return (points + 0.5).Apply("floor");
    return points.Apply(rule == Rounding::kCeil ? "ceil" : "floor");
  }

  // When shrinking, the filter grows to cover every element. Its reach need only be a bound, and
  // however a size was rounded, the scale is at least (to - 1/2) / from.
  static Filter Antialiased(const Filter& filter, const Stretch& stretch) {
    const Expr reach = CeilDivide(2 * filter.reach * stretch.from, Max(2 * stretch.to - 1, 1));
    const Tensor shrinkage = stretch.scale.tensor.AtMost(1);
    return {Simplify(Max(reach, filter.reach)), [=](const Tensor& distances) {
              return filter.weigh(distances * shrinkage.As(distances.dtype()));
            }};
  }

  Tensor Blend(const Tensor& x, const Stretch& stretch, const Tensor& points) const {
    const Filter filter = mode == Mode::kLinear ? LinearFilter() : CubicFilter(cubic_slope);
    Taps taps =
        TapsAround(points.As(x.dtype()), is_antialiased ? Antialiased(filter, stretch) : filter);
    if (excludes_outside) taps = InsideOnly(taps, stretch.from);
    if (excludes_outside || is_antialiased) {
      const Tensor total = taps.weights.Along("sum", 0);
      taps.weights = taps.weights / total.Except(total.Equals(0), 1);
    }
    const auto terms = [&](const Tensor& positions, const Tensor& weights) {
      return Weighted(Gather(x, stretch, positions), Before(x.rank() - 1 - stretch.axis, weights));
    };
    if (is_antialiased) return terms(taps.positions, taps.weights).Sum(stretch.axis);
    // With its few taps written out, an image keeps its rank, and so can keep its layout.
    const auto term = [&](int tap) {
      return terms(taps.positions.At(0, tap), taps.weights.At(0, tap));
    };
    Tensor total = term(0);
    for (int tap = 1; tap < 2 * filter.reach->integer; ++tap) total = total + term(tap);
    return total;
  }
};

// Also Resize in opset 10.
Atom Upsample(NodeView& node) {
  const Tensor x = TensorInput(node, 0);
  const Resampler resampler = {ChoiceAttribute<Mode>(node, "mode", {"nearest", "linear"})};
  std::vector<Factor> scales;
  if (node.opset() >= 9) {
    scales = ReadFactors(node, 1, x.rank(), "scales");
  } else {
    const Atom given = node.FindAttribute("scales", Atom::Kind::kTuple).value_or(Atom::Tuple({}));
    RequireCount(given.fields().size(), x.rank(), "scales");
    for (const Atom& scale : given.fields()) {
      scales.push_back(KnownFactor(node.builder(), scale.real()));
    }
  }
  return resampler.Resample(x, ByScales(x, NormalizeAxes(Atom(), x.rank()), scales));
}

// An empty tensor also leaves an input out.
bool IsGiven(NodeView& node, int position) {
  return node.HasInput(position) && !Product(node.Input(position).shape()).IsLiteral(0);
}

std::vector<Stretch> ReadStretches(NodeView& node, const Tensor& x) {
  const Atom given = node.FindAttribute("axes", Atom::Kind::kTuple).value_or(Atom::Tuple({}));
  const std::vector<int> axes = NormalizeAxes(given.fields().empty() ? Atom() : given, x.rank());
  const auto policy = ChoiceAttribute<AspectRatio>(node, "keep_aspect_ratio_policy",
                                                   {"stretch", "not_larger", "not_smaller"});
  if (IsGiven(node, 2) == IsGiven(node, 3)) Fail("exactly one of scales and sizes must be given");
  if (IsGiven(node, 2)) return ByScales(x, axes, ReadFactors(node, 2, axes.size(), "scales"));
  const std::vector<Stretch> stretches = BySizes(x, axes, node.InputSizes(3));
  if (policy == AspectRatio::kStretch) return stretches;
  return WithOneScale(stretches, policy == AspectRatio::kNotLarger);
}

Atom Resize(NodeView& node) {
  if (node.opset() < 11) return Upsample(node);
  const Tensor x = TensorInput(node, 0);
  const Resampler resampler = {
      .mode = ChoiceAttribute<Mode>(node, "mode", {"nearest", "linear", "cubic"}),
      .coordinates = ChoiceAttribute<Coordinates>(
          node, "coordinate_transformation_mode",
          {"half_pixel", "align_corners", "asymmetric", "pytorch_half_pixel",
           "tf_half_pixel_for_nn", "tf_crop_and_resize", "half_pixel_symmetric"}),
      .rounding = ChoiceAttribute<Rounding>(
          node, "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
      .cubic_slope = node.Float("cubic_coeff_a", -0.75),
      .excludes_outside = node.Flag("exclude_outside", false),
      .is_antialiased = node.Flag("antialias", false),
      .extrapolation = node.Float("extrapolation_value", 0)};
  std::vector<Stretch> stretches = ReadStretches(node, x);
  const bool has_region = IsGiven(node, 1);  // It bears on nothing but a crop.
  if (resampler.coordinates == Coordinates::kCrop) {
    if (!has_region) Fail("tf_crop_and_resize needs the input roi");
    const size_t count = stretches.size();
    const std::vector<Factor> bounds = ReadFactors(node, 1, 2 * count, "roi");
    for (size_t i = 0; i < count; ++i) stretches[i].region = {bounds[i], bounds[count + i]};
  }
  return resampler.Resample(x, stretches);
}

}  // namespace

Converters ResizeConverters() { return {{"Resize", Resize}, {"Upsample", Upsample}}; }

}  // namespace limber::compiler::onnx
