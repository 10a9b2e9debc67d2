// The first half of `place`: which calls of kernels stay on the host.

#ifndef LIMBER_COMPILER_PASSES_LOWER_HOST_WORK_H_
#define LIMBER_COMPILER_PASSES_LOWER_HOST_WORK_H_

#include "compiler/ir/graph/nodes.h"

namespace limber::compiler {

// Whether work on tensors of this shape may stay there.
bool IsSmall(const Exprs& shape);

// Makes those calls name host functions.
void KeepWorkOnHost(Program& program);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_PASSES_LOWER_HOST_WORK_H_
