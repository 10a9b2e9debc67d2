// The schedule for R.nn.paged_attention.

#ifndef LIMBER_COMPILER_SCHEDULE_CPU_PAGED_ATTENTION_H_
#define LIMBER_COMPILER_SCHEDULE_CPU_PAGED_ATTENTION_H_

#include <optional>

#include "compiler/ir/graph/operator.h"
#include "vm/base/target.h"

namespace limber::compiler {

// Nothing if its blocks would not fit on the stack. Adds microkernels to `program`.
std::optional<Body> SchedulePagedAttention(const Loops& loops, const vm::Target& target,
                                           Program& program);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_SCHEDULE_CPU_PAGED_ATTENTION_H_
