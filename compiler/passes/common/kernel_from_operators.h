// Turns tensor operators into one prim function, from their index expressions or a loop IR body.

#ifndef LIMBER_COMPILER_PASSES_COMMON_KERNEL_FROM_OPERATORS_H_
#define LIMBER_COMPILER_PASSES_COMMON_KERNEL_FROM_OPERATORS_H_

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/ir/graph/builder.h"
#include "compiler/ir/loop/nest.h"

namespace limber::compiler {

// The kernel takes a buffer for each of `inputs`, then one for the result, then `symbols`.
struct KernelCall {
  PrimFunc kernel;
  Atoms inputs;
  Exprs symbols;
};

// Whether the binding's operator has an index expression, and its result's size is known.
bool HasIndexExpression(const Binding& binding);

// Whether each element is made from the operands' elements at its own place, and nothing else.
bool IsPointwise(const Binding& binding);
// Whether that expression can fail on some tensor data.
bool ChecksData(const Binding& binding);

// The loops over a tensor, and the index that they give. An axis of size 1 gets no loop.
struct Traversal {
  Axes axes;
  Exprs index;
};
Traversal TraverseShape(const Exprs& shape);

// The kernel that computes the last of `bindings`, which must all have index expressions.
KernelCall KernelFromOperators(const std::vector<Binding>& bindings);

// The kernel for one operator that has an index expression or a loop IR body.
KernelCall KernelFromOperator(const Binding& binding);

// The kernel for an operator that has a body. It runs what `schedule` gives, if anything.
KernelCall KernelFromBody(const Binding& binding,
                          absl::FunctionRef<std::optional<Body>(const Loops&)> schedule);

// Emits calls of generated kernels, and adds each distinct kernel to the program once.
class KernelCaller {
 public:
  explicit KernelCaller(Program& program) : program_(program) {}

  // Binds `result`.
  Atom Call(Builder& builder, const Atom& result, KernelCall call);

 private:
  Program& program_;
  std::unordered_map<std::string, Atom> kernels_;  // By their text.
};

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_PASSES_COMMON_KERNEL_FROM_OPERATORS_H_
