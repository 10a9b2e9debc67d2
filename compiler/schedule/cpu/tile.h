// The shape of the part of a product that is accumulated in registers.

#ifndef LIMBER_COMPILER_SCHEDULE_CPU_TILE_H_
#define LIMBER_COMPILER_SCHEDULE_CPU_TILE_H_

#include "compiler/ir/arith/expr.h"
#include "vm/base/target.h"

namespace limber::compiler {

struct Tile {
  DType dtype;  // Of the sums.
  int rows;
  int columns;  // Also the width of a panel: a slice of the right operand, stored [step][columns].
  int lanes;
  int group = 1;  // The positions along the depth that one step takes, with a dot product.
};

// For a product with `columns` columns in all. Weights are packed for the same answer.
Tile ChooseTile(const vm::Target& target, DType dtype, const Expr& columns);

// A float32 tile whose width divides `columns`, for panels that have no padding.
Tile DividingTile(const vm::Target& target, int64_t columns);

// Whether integer products are best crossed, which trades half their multiplications for additions.
// With AVX2, AMD's processors can add two to four times as many vectors as they can multiply.
bool PrefersCrossing(const vm::Target& target);

// The `group` for factors of these dtypes.
int ChooseGroup(const vm::Target& target, DType left, DType right);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_SCHEDULE_CPU_TILE_H_
