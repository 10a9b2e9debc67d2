// The inner loops of a contraction. They are helpers, emitted once per module, so that a fused
// operator adds only a driver and an epilogue.

#ifndef LIMBER_COMPILER_SCHEDULE_CPU_MICROKERNEL_H_
#define LIMBER_COMPILER_SCHEDULE_CPU_MICROKERNEL_H_

#include <optional>

#include "compiler/ir/graph/nodes.h"
#include "compiler/schedule/cpu/tile.h"

namespace limber::compiler {

// The variables in which a caller writes the expressions of a BlockProduct.
struct ProductCounters {
  Expr step = Symbol("step");
  Expr lane = Symbol("lane");  // A column, or in a panel, column * tile.group + place in the group.
  Expr row = Symbol("row");
  Expr span = Symbol("span");
  Expr dot = Variable("dot", DType::kInt32);
};
const ProductCounters& Counters();

// For integer factors whose scales change along the depth. The depth is then a number of spans, and
// `step` counts within one. Each span's `dot` gives one term of a float sum.
struct Spans {
  int steps;
  Expr term;
};

// For R.packed.crossed_matmul, whose step is (left + panel2) * (left2 + panel), in int16.
struct Crossing {
  Expr gap;    // From `left` to left2.
  Expr panel;  // panel2.
};

// One block of a product: sums[rows][tile.columns] (+)= left[rows][depth] * panel[depth][columns].
// `left` and `sums` are kLoad nodes that name each block's first element.
struct BlockProduct {
  Expr left;
  Expr row_stride;
  Expr depth_stride;  // 1 wherever the tile has groups.
  // The right factor, at `step` and `lane`. It may decode weights, from loads whose lanes are
  // contiguous or all the same.
  Expr panel;
  Expr sums;
  Expr rows;
  Expr depth;               // In steps, or in spans.
  Expr accumulates;         // Or else starts from 0.
  bool prefetches = false;  // Whether to fetch the next panel meanwhile.
  bool lists_rows = false;  // Then `row_stride` names the first of a list of the rows' offsets.
  std::optional<Spans> spans = std::nullopt;
  std::optional<Crossing> crossing = std::nullopt;
  // If not 0, so many steps' products of bytes can be summed in 16 bits, which is faster.
  int short_steps = 0;
  // With `prefetches`, a kLoad node for what to fetch, if that does not follow the panel.
  std::optional<Expr> next = std::nullopt;
};

// The `panel` for plain numbers that are stored from the kLoad node `first` on.
Expr PlainPanel(const Expr& first, const Tile& tile);

// A kLoad node for the weights that follow those of `product`.
Expr AfterPanel(const Tile& tile, const BlockProduct& product);

// The call that computes `product`. Adds the helpers that it needs to `program`, if they are new.
Stmt InvokeMicrokernel(Program& program, const Tile& tile, const BlockProduct& product);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_SCHEDULE_CPU_MICROKERNEL_H_
