// Image resizing. Each spatial axis gives a few weighted taps, and an element sums their products.

#include <optional>
#include <string>
#include <vector>

#include "compiler/ops/common/layout.h"
#include "compiler/ops/common/nearest.h"
#include "compiler/ops/common/support.h"
#include "compiler/ops/families.h"

namespace limber::compiler {
namespace {

using Kind = Parameter::Kind;
using enum ExprKind;

constexpr int kSpatialRank = 2;

enum Argument : uint8_t {
  kData,
  kSize,
  kRoi,
  kLayout,
  kMethod,
  kCoordinates,
  kRounding,
  kCubicAlpha,
  kCubicExclude,
  kExtrapolation,
  kOutDType,
};
enum class Method : uint8_t { kNearest, kLinear, kCubic };

struct Tap {
  Expr position;  // Perhaps outside the image.
  Expr weight;
};

class Resize {
 public:
  explicit Resize(const Atoms& arguments)
      : arguments_(arguments),
        layout_(arguments[kLayout].text(), ImageAxes(kSpatialRank)),
        shape_(layout_.LogicalShape(arguments[kData].shape())),
        dtype_(DTypeOr(arguments[kOutDType], arguments[kData].dtype())),
        real_(arguments[kData].dtype() == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32),
        method_(static_cast<Method>(
            Choice(arguments[kMethod], "method", {"nearest_neighbor", "linear", "cubic"}))),
        coordinates_(static_cast<Coordinates>(
            Choice(arguments[kCoordinates], "coordinate_transformation_mode",
                   {"half_pixel", "align_corners", "asymmetric", "pytorch_half_pixel",
                    "tf_half_pixel_for_nn", "tf_crop_and_resize"}))),
        sizes_(Spread(arguments[kSize].shape(), kSpatialRank, "size")),
        roi_(Spread(arguments[kRoi].IsNone() ? Exprs{0} : arguments[kRoi].scalars(),
                    size_t{2} * kSpatialRank, "roi")) {
    const std::string& rule = arguments[kRounding].text();
    if (rule == "round" || (rule.empty() && coordinates_ == Coordinates::kAlignCorners)) return;
    rounding_ = rule.empty()
                    ? Rounding::kFloor
                    : static_cast<Rounding>(Choice(
                          arguments[kRounding], "rounding_method",
                          {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "round"}));
  }

  Type Infer(Builder& builder) const {
    Exprs shape = shape_;
    for (int axis = 0; axis < kSpatialRank; ++axis) {
      shape[2 + axis] = sizes_[axis];
      builder.Require(Or(Less(0, shape_[2 + axis]), Equal(sizes_[axis], 0)),
                      "an empty axis cannot be resized to {0}", sizes_[axis]);
    }
    return Type::Tensor(dtype_, layout_.Shape(builder, RequireSizes(builder, shape)));
  }

  Expr Compute(const Element& element) const {
    const Exprs index = layout_.LogicalIndex(element.index);
    std::vector<std::vector<Tap>> taps;
    Expr is_outside = Boolean(false);
    for (int axis = 0; axis < kSpatialRank; ++axis) {
      const Expr point = SourcePoint(axis, Cast(real_, index[2 + axis]));
      taps.push_back(method_ == Method::kNearest
                         ? std::vector<Tap>{{Nearest(axis, index[2 + axis], point), Number(1)}}
                         : TapsAround(point, shape_[2 + axis]));
      is_outside =
          Or(is_outside, Or(Less(point, 0), Less(Cast(real_, shape_[2 + axis] - 1), point)));
    }
    Expr value = Cast(dtype_, Blend(element, index, taps, 0));
    if (coordinates_ != Coordinates::kCrop) return value;
    return Select(is_outside, Cast(dtype_, arguments_[kExtrapolation].scalar()), value);
  }

 private:
  static Exprs Spread(Exprs values, size_t count, const char* name) {
    if (values.size() == 1) values.resize(count, Expr(values.front()));
    if (values.size() != count) Fail(name, " has ", values.size(), " values, but needs ", count);
    return values;
  }

  Expr Number(double value) const { return Real(real_, value); }

  // Where `place` in the result falls in the data.
  Expr SourcePoint(int axis, const Expr& place) const {
    const Expr from = Cast(real_, shape_[2 + axis]);
    const Expr to = Cast(real_, sizes_[axis]);
    const Expr is_single = Equal(sizes_[axis], 1);
    Expr centre = (place + Number(0.5)) * (from / to);
    const Expr low = Cast(real_, roi_[axis]);
    const Expr high = Cast(real_, roi_[kSpatialRank + axis]);
    switch (coordinates_) {
      case Coordinates::kHalfPixel:
      case Coordinates::kHalfPixelSymmetric:
        return centre - Number(0.5);
      case Coordinates::kPytorchHalfPixel:
        return Select(is_single, Number(0), centre - Number(0.5));
      case Coordinates::kAlignCorners:
        return Select(is_single, Number(0), place * (from - 1) / (to - 1));
      case Coordinates::kAsymmetric:
        return place * from / to;
      case Coordinates::kCrop:
        return Select(is_single, (low + high) / 2, low + (high - low) * (place / (to - 1))) *
               (from - 1);
      case Coordinates::kHalfPixelForNearest:
        break;
    }
    return centre;
  }

  // The position in the data for `place` in the result, which falls at `point`.
  Expr Nearest(int axis, const Expr& place, const Expr& point) const {
    if (coordinates_ == Coordinates::kCrop) return Cast(DType::kInt64, Rounded(point));
    const Expr& from = shape_[2 + axis];
    const auto points = ExactPoints::Of(coordinates_, from, sizes_[axis], {sizes_[axis], from});
    if (rounding_) return points.Shifted(*rounding_).FloorAt(place);
    const Expr low = points.Shifted(Rounding::kPreferFloor).FloorAt(place);
    const Expr high = points.Shifted(Rounding::kPreferCeil).FloorAt(place);
    return Select(Equal(FloorModulo(low, 2), 0), low, high);
  }

  Expr Rounded(const Expr& point) const {
    // Keeps a point that should be whole, but for rounding, from moving to its neighbour.
    const Expr slack = Number(1e-5);
    if (!rounding_) return Apply(kRound, {point});
    if (rounding_ == Rounding::kPreferFloor) return Apply(kCeil, {point - Number(0.5)});
    if (rounding_ == Rounding::kPreferCeil) return Apply(kFloor, {point + Number(0.5)});
    return rounding_ == Rounding::kCeil ? Apply(kCeil, {point - slack})
                                        : Apply(kFloor, {point + slack});
  }

  // Keys' kernel, at a distance of up to 1 or else of 1 to 2.
  Expr CubicWeight(const Expr& distance, bool is_near) const {
    const Expr alpha = Number(arguments_[kCubicAlpha].real());
    return is_near ? ((alpha + 2) * distance - (alpha + 3)) * distance * distance + 1
                   : (((distance - 5) * distance + 8) * distance - 4) * alpha;
  }

  std::vector<Tap> TapsAround(const Expr& point, const Expr& size) const {
    const Expr below = Apply(kFloor, {point});
    // A wild roi must not make the positions overflow.
    const Expr base = Cast(DType::kInt64, Min(Max(below, -4), Cast(real_, size + 4)));
    const Expr part = point - below;
    if (method_ == Method::kLinear) return {{base, 1 - part}, {base + 1, part}};
    std::vector<Tap> taps = {{base - 1, CubicWeight(1 + part, false)},
                             {base, CubicWeight(part, true)},
                             {base + 1, CubicWeight(1 - part, true)},
                             {base + 2, CubicWeight(2 - part, false)}};
    if (!arguments_[kCubicExclude].boolean()) return taps;
    Expr total = Number(0);
    for (Tap& tap : taps) {
      tap.weight = Select(IsWithin(tap.position, size), tap.weight, Number(0));
      total = total + tap.weight;
    }
    for (Tap& tap : taps) tap.weight = tap.weight / total;
    return taps;
  }

  Expr Blend(const Element& element, Exprs index, const std::vector<std::vector<Tap>>& taps,
             int axis) const {
    if (axis == kSpatialRank) return element.read(arguments_[kData], layout_.Index(index));
    const auto read = [&](const Tap& tap) {
      index[2 + axis] = Max(Min(tap.position, shape_[2 + axis] - 1), 0);
      return Blend(element, index, taps, axis + 1);
    };
    // The nearest element stays exact, whatever its dtype.
    if (method_ == Method::kNearest) return read(taps[axis][0]);
    Expr total = Number(0);
    for (const Tap& tap : taps[axis]) total = total + Cast(real_, read(tap)) * tap.weight;
    return total;
  }

  const Atoms& arguments_;
  Layout layout_;
  Exprs shape_;
  DType dtype_;
  DType real_;
  Method method_;
  Coordinates coordinates_;
  Exprs sizes_;
  Exprs roi_;
  std::optional<Rounding> rounding_;  // Without one, a tie goes to the even position.
};

}  // namespace

Operators ResizeOperators() {
  return {{
      .name = "image.resize2d",
      .summary = "Resamples an image. method is nearest_neighbor, linear or cubic. Coordinates are "
                 "half_pixel, align_corners, asymmetric, pytorch_half_pixel, tf_half_pixel_for_nn "
                 "or tf_crop_and_resize, which alone uses roi. rounding_method is round, floor, "
                 "ceil, round_prefer_floor or round_prefer_ceil.",
      .parameters = {TensorParameter("data"),
                     {"size", Kind::kShape},
                     OptionalParameter("roi", Kind::kScalars),
                     StringParameter("layout", "NCHW"),
                     StringParameter("method", "linear"),
                     StringParameter("coordinate_transformation_mode", "half_pixel"),
                     StringParameter("rounding_method", "round"),
                     {"cubic_alpha", Kind::kFloat, Atom::Float(-0.75)},
                     {"cubic_exclude", Kind::kInteger, Atom::Scalar(0)},
                     {"extrapolation_value", Kind::kFloat, Atom::Float(0)},
                     OptionalParameter("out_dtype", Kind::kDType)},
      .infer = [](Builder& builder,
                  const Atoms& arguments) { return Resize(arguments).Infer(builder); },
      // An element is read many times over, so fusing would repeat its producer's work.
      .pattern = Pattern::kOpaque,
      .element = [](const Element& element) { return Resize(element.arguments).Compute(element); },
  }};
}

}  // namespace limber::compiler
