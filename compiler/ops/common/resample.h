// Resizes axes of a tensor, for R.image.resize2d and for ONNX's Resize.

#ifndef LIMBER_COMPILER_OPS_COMMON_RESAMPLE_H_
#define LIMBER_COMPILER_OPS_COMMON_RESAMPLE_H_

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/ops/common/tensor.h"

namespace limber::compiler {

// How a resized axis is laid over the data's.
enum class Coordinates : uint8_t {
  kHalfPixel,
  kAlignCorners,
  kAsymmetric,
  kPytorchHalfPixel,
  kHalfPixelForNearest,
  kCrop,
  kHalfPixelSymmetric,
};

// Which element is the nearest to a point.
enum class Rounding : uint8_t {
  kPreferFloor,
  kPreferCeil,
  kFloor,
  kCeil,
  kPreferEven,
  kCeilIfShrinking
};

// Neither part is negative, and the denominator is 0 only where an axis is empty.
struct Ratio {
  Expr numerator;
  Expr denominator;
};

// A float of rank 0, and what the compiler knows of it.
struct Factor {
  Tensor tensor;
  std::optional<double> known;
  std::optional<Ratio> ratio = std::nullopt;  // The same, exactly.
};

// What becomes of one axis. Its coordinates are computed in the dtype of `scale`.
struct Stretch {
  int axis;
  Expr from;
  Expr to;
  Factor scale;
  // The part of the axis that a crop takes, from 0 to 1.
  std::optional<std::pair<Factor, Factor>> region = std::nullopt;
};

struct Resampling {
  enum class Method : uint8_t { kNearest, kLinear, kCubic };

  Method method;
  Coordinates coordinates;
  Rounding rounding;
  double cubic_slope = -0.75;
  bool excludes_outside = false;
  bool is_antialiased = false;
  double extrapolation = 0;  // For the points of a crop that lie outside the data.
  // Whether kHalfPixelForNearest shifts an axis whose scale is 1. In ONNX it does not.
  bool shifts_unscaled_axes = false;
};

// Blended integers are rounded to the nearest.
Tensor Resample(const Tensor& x, const Resampling& how, const std::vector<Stretch>& stretches);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_OPS_COMMON_RESAMPLE_H_
