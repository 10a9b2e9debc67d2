// Turns scalar loops over flat indices into explicit vectors. Generic nests, row passes, epilogues
// and packing loops all go through these two functions.

#ifndef LIMBER_COMPILER_SCHEDULE_CPU_VECTORIZE_H_
#define LIMBER_COMPILER_SCHEDULE_CPU_VECTORIZE_H_

#include "compiler/ir/loop/nest.h"
#include "vm/base/target.h"

namespace limber::compiler {

// Independent accumulators, to hide the latency of combining.
inline constexpr int kAccumulators = 4;

// As many lanes as fill a register with the widest data that `nest` computes on.
int LanesFor(const Nest& nest, const vm::Target& target);

// `expr`, which has flat indices, for `lanes` successive values of `variable` from `first` on.
Expr InLanes(const Expr& expr, const Expr& variable, const Expr& first, int lanes);

// Runs `body`, which holds Lets, Stores and loops of those, for axis.extent values from `begin`: in
// whole vectors, and then the rest as `tail` says. The iterations must be independent.
enum class Tail : uint8_t {
  kMasked,    // One more vector.
  kNarrower,  // Half a vector if that can be filled, and so on, and then single elements.
};
Body VectorizeLoop(const Axis& axis, const Body& body, int lanes, const Expr& begin = 0,
                   Tail tail = Tail::kMasked);

// The loops of `nest`, which has at least one axis, with the innermost in vectors.
Body VectorizeNest(const Nest& nest, int lanes);

// Runs each innermost reduction of a scalar `expr` in vectors, along its own variable.
Expr VectorizeReductions(const Expr& expr, int lanes);

// If the target has no masks, makes the lanes beyond the end of a loop repeat its last element.
Body FitTailsTo(const vm::Target& target, const Body& body);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_SCHEDULE_CPU_VECTORIZE_H_
