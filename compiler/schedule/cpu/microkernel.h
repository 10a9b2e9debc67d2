// The inner loops of a contraction. They are helpers, emitted once per module, so that a fused
// operator adds only a driver and an epilogue.

#ifndef LIMBER_COMPILER_SCHEDULE_CPU_MICROKERNEL_H_
#define LIMBER_COMPILER_SCHEDULE_CPU_MICROKERNEL_H_

#include <string>

#include "compiler/ir/graph/nodes.h"
#include "vm/base/target.h"

namespace limber::compiler {

// The part of a product that is accumulated in registers.
struct Tile {
  DType dtype;
  int rows;
  int columns;  // Also the width of a panel: a slice of the right operand, stored [depth][columns].
  int lanes;
};

// For a product with `columns` columns in all. Weights are packed for the same answer.
Tile ChooseTile(const vm::Target& target, DType dtype, const Expr& columns);

// One block of a product: sums[rows][tile.columns] (+)= left[rows][depth] * panel[depth][columns].
// The operands are kLoad nodes that name each block's first element.
struct BlockProduct {
  Expr left;
  Expr row_stride;
  Expr depth_stride;
  Expr panel;
  Expr sums;
  Expr rows;
  Expr depth;
  Expr accumulates;         // Or else starts from 0.
  bool prefetches = false;  // Whether the next panel follows this one in memory.
  bool lists_rows = false;  // Then `row_stride` names the first of a list of the rows' offsets.
};

// The call that computes `product`. Adds the helpers that it needs to `program`, if they are new.
Stmt InvokeMicrokernel(Program& program, const Tile& tile, const BlockProduct& product);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_SCHEDULE_CPU_MICROKERNEL_H_
