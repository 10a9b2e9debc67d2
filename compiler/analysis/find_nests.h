// Finds the nests in a kernel, however its loops are written. This is the proof that vectors and
// threads are safe.

#ifndef LIMBER_COMPILER_ANALYSIS_FIND_NESTS_H_
#define LIMBER_COMPILER_ANALYSIS_FIND_NESTS_H_

#include <vector>

#include "compiler/ir/loop/nest.h"

namespace limber::compiler {

struct FoundNest {
  Nest nest;
  Expr runs;  // Its accesses are in range only if this holds, and then no axis is empty.
  Location location;
};

// Nests that do, one after another, what `body` does; or none, if that can't be proved. Each store
// gets loops of its own, and a loop in which a store only accumulates becomes a reduction.
std::vector<FoundNest> FindNests(const Body& body);

// The axes whose values `index` determines, as digits do a number: each step of one is longer than
// all of those inside it can add up to.
ExprSet DeterminedAxes(const Expr& index, const Axes& axes);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_ANALYSIS_FIND_NESTS_H_
