// Schedules for a GPU. Each gives launches, and may rely on `given`, which rules out an empty nest.

#ifndef LIMBER_COMPILER_SCHEDULE_GPU_SCHEDULES_H_
#define LIMBER_COMPILER_SCHEDULE_GPU_SCHEDULES_H_

#include <optional>

#include "compiler/ir/loop/nest.h"
#include "vm/base/target.h"

namespace limber::compiler {

// A kernel's body, with all that touches memory inside launches.
Body ScheduleForDevice(const Body& body, const vm::Target& target);

// A thread for each element, or a group for each row that has a reduction.
Stmt LaunchNest(const Nest& nest, const Expr& given);
// A group for each tile of a product.
std::optional<Body> LaunchContraction(const Nest& nest, const Expr& given);
// A group for each block of queries.
std::optional<Body> LaunchAttention(const Nest& nest, const Expr& given);
// The outer loops of any code, as far as their iterations are provably independent.
std::optional<Stmt> LaunchLoops(const For& outermost, const vm::Target& target);

// What the schedules share, in launch.cc.

// One thread runs all of `body`.
Stmt LaunchSerially(Body body);
// A thread runs `body` for each combination of `axes`.
Stmt LaunchThreads(const Axes& axes, const Expr& given, Body body);
// A group runs it for each. A loop in `body` that holds a barrier must have a variable for its
// extent, so that nothing can fail there.
Stmt LaunchGroups(const Axes& axes, const Axis& thread, const Expr& given, Body body);

// Statements by which the threads of a group take the combinations of `axes` in turn.
Body ShareOut(const Axes& axes, const Axis& thread, Body body);
// Defines the variables of `axes` from `position`, and then runs `body`.
Body AtCombination(const Axes& axes, const Expr& position, Body body);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_SCHEDULE_GPU_SCHEDULES_H_
