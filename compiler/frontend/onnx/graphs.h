// Emits a model's graphs: the main one, those in attributes, and the bodies of its functions.

#ifndef LIMBER_COMPILER_FRONTEND_ONNX_GRAPHS_H_
#define LIMBER_COMPILER_FRONTEND_ONNX_GRAPHS_H_

#include "compiler/frontend/onnx/file/model.h"
#include "compiler/ir/graph/builder.h"

namespace limber::compiler::onnx {

// One way through a model's graph. main_function.cc says why there may be two.
struct Path {
  // If set, nodes may assume things about the inputs' sizes, and add those conditions here.
  Exprs* assumptions = nullptr;
  bool is_general = false;
  ExprSet untied = {};  // Sizes of inputs that share a label, but are not taken to agree.
};

// Returns the model's output, or a tuple of them. It throws one error for all of `problems`.
Atom EmitModel(const Model& model, const Path& path, Builder& builder, Problems& problems);

}  // namespace limber::compiler::onnx

#endif  // LIMBER_COMPILER_FRONTEND_ONNX_GRAPHS_H_
