// The schedule for any nest: elementwise work, data movement, reductions and row kernels.

#ifndef LIMBER_COMPILER_SCHEDULE_CPU_GENERIC_H_
#define LIMBER_COMPILER_SCHEDULE_CPU_GENERIC_H_

#include "compiler/ir/loop/nest.h"
#include "vm/base/target.h"

namespace limber::compiler {

// `nest` has flat indices. Threads share out the outer axes, and never a reduction, so results
// don't depend on how many there are.
Body ScheduleGeneric(const Nest& nest, const vm::Target& target);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_SCHEDULE_CPU_GENERIC_H_
