// The schedule for a nest whose one reduction is a sum of products.

#ifndef LIMBER_COMPILER_SCHEDULE_CPU_CONTRACTION_H_
#define LIMBER_COMPILER_SCHEDULE_CPU_CONTRACTION_H_

#include <optional>

#include "compiler/ir/graph/nodes.h"
#include "compiler/ir/loop/nest.h"
#include "vm/base/target.h"

namespace limber::compiler {

// Nothing if `nest`, which has flat indices, is no contraction. Adds microkernels to `program`.
std::optional<Body> ScheduleContraction(const Nest& nest, const vm::Target& target,
                                        Program& program);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_SCHEDULE_CPU_CONTRACTION_H_
