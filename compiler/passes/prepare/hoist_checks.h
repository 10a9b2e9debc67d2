// Replaces a check on each access by one check before the loops, where that says the same.

#ifndef LIMBER_COMPILER_PASSES_PREPARE_HOIST_CHECKS_H_
#define LIMBER_COMPILER_PASSES_PREPARE_HOIST_CHECKS_H_

#include "compiler/ir/loop/nodes.h"

namespace limber::compiler {

// It applies to an index that is linear in the loops around it, and is reached in every iteration.
// The error then gives the lowest or the highest index, not the first that is out of range.
Body HoistChecks(const Body& body);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_PASSES_PREPARE_HOIST_CHECKS_H_
