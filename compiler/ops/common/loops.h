// What operators that are defined by a loop IR body share.

#ifndef LIMBER_COMPILER_OPS_COMMON_LOOPS_H_
#define LIMBER_COMPILER_OPS_COMMON_LOOPS_H_

#include "compiler/ir/loop/nest.h"
#include "compiler/ir/loop/traverse.h"

namespace limber::compiler {

// A new counter for each axis of `shape`, and the loops in which they count.
Exprs Counters(const Exprs& shape);
Axes AxesOver(const Exprs& counters, const Exprs& shape);
// Removes one of `axes`, and returns it.
Axis Extract(Axes& axes, int position);

// `body` in loops over `axes`, none of which runs if any is empty.
Body ForEach(const Axes& axes, Body body);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_OPS_COMMON_LOOPS_H_
