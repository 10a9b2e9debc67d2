// Each way of laying out coordinates, and of rounding them, as a fraction of integers.

#include "compiler/ops/common/nearest.h"

#include "compiler/ir/error.h"

namespace limber::compiler {

ExactPoints ExactPoints::Of(Coordinates coordinates, const Expr& from, const Expr& to,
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

ExactPoints ExactPoints::Shifted(Rounding rounding) const {
  switch (rounding) {
    case Rounding::kPreferFloor:
      return {2 * slope, 2 * offset + divisor - 1, 2 * divisor};
    case Rounding::kPreferCeil:
      return {2 * slope, 2 * offset + divisor, 2 * divisor};
    case Rounding::kCeil:
      return {slope, offset + divisor - 1, divisor};
    case Rounding::kFloor:
      break;
  }
  return *this;
}

}  // namespace limber::compiler
