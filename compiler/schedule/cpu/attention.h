// The schedule for a nest that weighs values by the softmax of scores that come from a product.

#ifndef LIMBER_COMPILER_SCHEDULE_CPU_ATTENTION_H_
#define LIMBER_COMPILER_SCHEDULE_CPU_ATTENTION_H_

#include <optional>

#include "compiler/ir/graph/nodes.h"
#include "compiler/ir/loop/nest.h"
#include "vm/base/target.h"

namespace limber::compiler {

// Whether this schedule takes `nest`, which has flat indices.
bool IsAttention(const Nest& nest);

// Nothing if it does not. Adds microkernels to `program`.
std::optional<Body> ScheduleAttention(const Nest& nest, const vm::Target& target, Program& program);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_SCHEDULE_CPU_ATTENTION_H_
