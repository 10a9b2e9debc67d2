// Emits the nodes of a PyTorch graph, and of the graphs inside it.

#ifndef LIMBER_COMPILER_FRONTEND_TORCH_EMITTER_H_
#define LIMBER_COMPILER_FRONTEND_TORCH_EMITTER_H_

#include "compiler/frontend/torch/scope.h"

namespace limber::compiler::torch {

// Returns the graph's outputs, or throws one CompileError that lists every node that was refused.
Atoms EmitModel(const Graph& graph, const Atoms& inputs, Scope& scope);

}  // namespace limber::compiler::torch

#endif  // LIMBER_COMPILER_FRONTEND_TORCH_EMITTER_H_
