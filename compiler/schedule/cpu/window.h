// The schedule for a small window that slides over an image whose channels come last, and stay
// apart: a depthwise convolution, or a pool.

#ifndef LIMBER_COMPILER_SCHEDULE_CPU_WINDOW_H_
#define LIMBER_COMPILER_SCHEDULE_CPU_WINDOW_H_

#include <optional>

#include "compiler/ir/loop/nest.h"
#include "vm/base/target.h"

namespace limber::compiler {

// Nothing if `nest`, which has flat indices, is of another kind.
std::optional<Body> ScheduleWindow(const Nest& nest, const vm::Target& target);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_SCHEDULE_CPU_WINDOW_H_
