// An operator needs to know its operands' ranks. So where a value may have one of several ranks,
// the nodes that depend on it are emitted once for each, until their results agree again:
//
//   if (rank == 1) { some nodes } else if (rank == 2) { the same nodes }
//
// A rank for which those nodes make no sense gets no branch, and is an error at run time.

#ifndef LIMBER_COMPILER_FRONTEND_ONNX_RANK_FORK_H_
#define LIMBER_COMPILER_FRONTEND_ONNX_RANK_FORK_H_

#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/frontend/onnx/converters/converter.h"
#include "compiler/frontend/onnx/scope.h"

namespace limber::compiler::onnx {

using Nodes = std::vector<const Node*>;

// Splits `nodes` into those that depend on the value `name`, which it returns, and the rest.
Nodes TakeDependents(const std::string& name, Nodes& nodes);

// It emits nodes in a scope, and returns whether they made sense.
using TryNodes = absl::FunctionRef<bool(Nodes, Scope&)>;

// Emits the first few of `dependents`, perhaps none, and returns the others. Afterwards either
// those nodes' results are in `scope`, or the value `name` has one rank there.
Nodes ForkByRank(const std::string& name, const Nodes& dependents, Scope& scope, Import& import,
                 TryNodes emit);

}  // namespace limber::compiler::onnx

#endif  // LIMBER_COMPILER_FRONTEND_ONNX_RANK_FORK_H_
