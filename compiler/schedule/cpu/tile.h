// The shape of the part of a product that is accumulated in registers.

#ifndef LIMBER_COMPILER_SCHEDULE_CPU_TILE_H_
#define LIMBER_COMPILER_SCHEDULE_CPU_TILE_H_

#include <optional>

#include "compiler/ir/arith/expr.h"
#include "vm/base/target.h"

namespace limber::compiler {

struct Tile {
  DType dtype;  // Of the sums.
  int rows;
  int columns;  // Also the width of a panel: a slice of the right operand, stored [step][columns].
  int lanes;
  int group = 1;  // The positions along the depth that one step takes, with a dot product.
  bool pairs_rows = false;  // That is a product of matrices, which takes two rows at a time.
};

// For a product with `columns` columns in all. Weights are packed for the same answer.
Tile ChooseTile(const vm::Target& target, DType dtype, const Expr& columns);

// A float32 tile whose width divides `columns`, for panels that have no padding.
Tile DividingTile(const vm::Target& target, int64_t columns);

// Whether integer products are best crossed, which trades half their multiplications for additions.
bool PrefersCrossing(const vm::Target& target);

// The dtype of the bytes that one instruction multiplies by bytes of this dtype, if there is one.
std::optional<DType> PartnerOfBytes(const vm::Target& target, DType bytes);

// The `group` for factors of these dtypes.
int ChooseGroup(const vm::Target& target, DType left, DType right);

// `tile`, for dot products of `group` such factors. With spans, it has two sets of sums.
Tile WithGroups(const vm::Target& target, Tile tile, DType factor, int group, bool has_spans);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_SCHEDULE_CPU_TILE_H_
