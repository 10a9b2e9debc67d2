// Builds a loop, as a local function that calls itself last. It runs in constant stack, and in time
// that is linear in its steps.

#ifndef LIMBER_COMPILER_FRONTEND_COMMON_LOOPS_H_
#define LIMBER_COMPILER_FRONTEND_COMMON_LOOPS_H_

#include <optional>

#include "absl/functional/function_ref.h"
#include "compiler/frontend/common/outline.h"

namespace limber::compiler {

struct LoopValues {
  // Values for the next step. Each keeps its dtype, but its shape may change.
  Atoms carried;
  // From a step: tensors of one shape in every step. From the loop: those along a new first axis.
  Atoms outputs = {};
};

struct LoopBounds {
  std::optional<Expr> count;
  bool has_condition = false;  // The first carried value is a bool that must hold before each step.
};

// It emits one step, given its number from 0 and the carried values. It may use any value from
// outside. It is called more than once, until the carried sizes that vary have been found.
using LoopStep = absl::FunctionRef<LoopValues(const Expr& number, const Atoms& carried)>;

LoopValues BuildLoop(Outlines& outlines, const LoopBounds& bounds, const Atoms& initial,
                     LoopStep step);
// The same, where every value is a tensor.
LoopValues BuildLoop(Builder& builder, const LoopBounds& bounds, const Atoms& initial,
                     LoopStep step);

// The slice of `tensor` at `position` along `axis`, without that axis.
Atom SliceAt(Builder& builder, const Atom& tensor, int axis, const Expr& position);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_FRONTEND_COMMON_LOOPS_H_
