// Which element is nearest to a point, decided in integers so that no rounding error breaks a tie.

#ifndef LIMBER_COMPILER_OPS_COMMON_NEAREST_H_
#define LIMBER_COMPILER_OPS_COMMON_NEAREST_H_

#include <cstdint>

#include "compiler/ir/arith/expr.h"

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

enum class Rounding : uint8_t { kPreferFloor, kPreferCeil, kFloor, kCeil };

// Neither part is negative, and the denominator is 0 only where an axis is empty.
struct Ratio {
  Expr numerator;
  Expr denominator;
};

// The points (place * slope + offset) / divisor, for each place in a result. The divisor is
// positive.
struct ExactPoints {
  // Where an axis that is resized by `scale`, from `from` elements to `to`, falls in the data. A
  // crop's points are not exact, since its bounds are floats.
  static ExactPoints Of(Coordinates coordinates, const Expr& from, const Expr& to,
                        const Ratio& scale);

  // The points that, when rounded down, give what `rounding` makes of these.
  ExactPoints Shifted(Rounding rounding) const;
  Expr FloorAt(const Expr& place) const { return FloorDivide(place * slope + offset, divisor); }

  Expr slope;
  Expr offset;
  Expr divisor;
};

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_OPS_COMMON_NEAREST_H_
