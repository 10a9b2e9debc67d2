// R.image.resize2d: reads its arguments, and resamples the two spatial axes.

#include <string>
#include <vector>

#include "compiler/ops/common/layout.h"
#include "compiler/ops/common/resample.h"
#include "compiler/ops/common/support.h"
#include "compiler/ops/families.h"

namespace limber::compiler {
namespace {

using Kind = Parameter::Kind;
using Method = Resampling::Method;

constexpr int kSpatialRank = 2;

enum ResizeArgument : uint8_t {
  kImage,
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

Exprs Spread(Exprs values, size_t count, const char* name) {
  if (values.size() == 1) values.resize(count, Expr(values.front()));
  if (values.size() != count) Fail(name, " has ", values.size(), " values, but needs ", count);
  return values;
}

Resampling ReadResampling(const Atoms& arguments) {
  const auto coordinates = static_cast<Coordinates>(
      Choice(arguments[kCoordinates], "coordinate_transformation_mode",
             {"half_pixel", "align_corners", "asymmetric", "pytorch_half_pixel",
              "tf_half_pixel_for_nn", "tf_crop_and_resize"}));
  const Rounding usual =
      coordinates == Coordinates::kAlignCorners ? Rounding::kPreferEven : Rounding::kFloor;
  return {.method = static_cast<Method>(
              Choice(arguments[kMethod], "method", {"nearest_neighbor", "linear", "cubic"})),
          .coordinates = coordinates,
          .rounding = arguments[kRounding].text().empty()
                          ? usual
                          : static_cast<Rounding>(Choice(arguments[kRounding], "rounding_method",
                                                         {"round_prefer_floor", "round_prefer_ceil",
                                                          "floor", "ceil", "round"})),
          .cubic_slope = arguments[kCubicAlpha].real(),
          .excludes_outside =
              arguments[kMethod].text() == "cubic" && arguments[kCubicExclude].boolean(),
          .extrapolation = arguments[kExtrapolation].real(),
          .shifts_unscaled_axes = true};
}

Atom Resize(Builder& builder, const Atoms& arguments) {
  const Resampling how = ReadResampling(arguments);
  const Layout layout(arguments[kLayout].text(), ImageAxes(kSpatialRank));
  const Tensor x = layout.ToLogical(Tensor(builder, arguments[kImage]));
  const DType dtype = DTypeOr(arguments[kOutDType], x.dtype());
  const DType real = x.dtype() == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
  const Exprs sizes = RequireSizes(builder, Spread(arguments[kSize].shape(), kSpatialRank, "size"));
  const Exprs roi = Spread(arguments[kRoi].IsNone() ? Exprs{0} : arguments[kRoi].scalars(),
                           size_t{2} * kSpatialRank, "roi");
  const auto bound = [&](int position) { return Factor{TensorOf(builder, roi[position], real)}; };
  std::vector<Stretch> stretches;
  for (int axis = 0; axis < kSpatialRank; ++axis) {
    const Expr from = x.size(2 + axis);
    const Expr& to = sizes[axis];
    builder.Require(Or(Less(0, from), Equal(to, 0)), "an empty axis cannot be resized to {0}", to);
    stretches.push_back(
        {2 + axis, from, to, {TensorOf(builder, to, real) / from, {}, Ratio{to, from}}});
    if (how.coordinates == Coordinates::kCrop)
      stretches.back().region = {bound(axis), bound(kSpatialRank + axis)};
  }
  // The nearest element stays exact, whatever its dtype.
  const Tensor data = x.As(how.method == Method::kNearest ? dtype : real);
  return layout.FromLogical(Resample(data, how, stretches).As(dtype));
}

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
      .compose = Resize,
  }};
}

}  // namespace limber::compiler
