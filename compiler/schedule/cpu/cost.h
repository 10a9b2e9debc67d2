// Rough costs, in the kernel ABI's unit: the time of one float operation at the processor's peak.
// They decide what is worth threads, and what is worth storing rather than computing again.

#ifndef LIMBER_COMPILER_SCHEDULE_CPU_COST_H_
#define LIMBER_COMPILER_SCHEDULE_CPU_COST_H_

#include <cstdint>

#include "compiler/ir/loop/nest.h"

namespace limber::compiler {

inline constexpr int64_t kAccessCost = 12;

// For scalar code, as it will cost once vectorised. Symbolic if extents are.
Expr CostOf(const Expr& expr);
Expr CostOf(const Body& body);

// `body` for each value of `variable`, on threads unless the whole is known to be small.
Stmt ParallelFor(const Expr& variable, const Expr& extent, const Expr& cost, Body body);

// The same for every combination of `axes`, whose variables `body` may use.
Stmt ParallelFor(const Axes& axes, const Expr& cost, Body body);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_SCHEDULE_CPU_COST_H_
