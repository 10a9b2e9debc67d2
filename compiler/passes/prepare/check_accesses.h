// Proves a hand-written kernel's accesses in range, and checks those that it can't prove.

#ifndef LIMBER_COMPILER_PASSES_PREPARE_CHECK_ACCESSES_H_
#define LIMBER_COMPILER_PASSES_PREPARE_CHECK_ACCESSES_H_

#include "compiler/ir/loop/nodes.h"

namespace limber::compiler {

// The kernel's body, with each index that isn't proved in range wrapped in CheckedIndex. It relies
// on the caller having checked the shapes of the kernel's buffers.
Body CheckAccesses(const PrimFunc& kernel);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_PASSES_PREPARE_CHECK_ACCESSES_H_
