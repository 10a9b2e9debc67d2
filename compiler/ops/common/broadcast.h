// NumPy's broadcasting over symbolic shapes, for scripts and ONNX alike.

#ifndef LIMBER_COMPILER_OPS_COMMON_BROADCAST_H_
#define LIMBER_COMPILER_OPS_COMMON_BROADCAST_H_

#include "compiler/ir/graph/builder.h"

namespace limber::compiler {

// The shape that `a` and `b` broadcast to. Sizes that are provably equal, or 1, cost nothing. `n`
// with `min(n, 512)`, a sliced table, gives `n` and one check. Any other pair is decided at run
// time, with one check.
Exprs BroadcastShapes(Builder& builder, const Exprs& a, const Exprs& b);

// The sizes that were broadcast to make `size`, which is the first of them that is not 1.
Exprs BroadcastCandidates(Expr size);

// Checks that `shape` broadcasts to `target` and leaves it as it is.
void RequireBroadcastsTo(Builder& builder, const Exprs& shape, const Exprs& target);

// The index in an operand of `shape` that `index` in a result of `result_shape` reads.
Exprs BroadcastIndex(const Exprs& shape, const Exprs& result_shape, const Exprs& index);

// The element of `operand` that belongs to `element` of the result.
Expr ReadBroadcast(const Element& element, const Atom& operand);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_OPS_COMMON_BROADCAST_H_
