// Emits a model's graphs: the main one, those in attributes, and the bodies of its functions.

#ifndef LIMBER_COMPILER_FRONTEND_ONNX_GRAPHS_H_
#define LIMBER_COMPILER_FRONTEND_ONNX_GRAPHS_H_

#include "compiler/frontend/onnx/file/model.h"
#include "compiler/frontend/onnx/path.h"
#include "compiler/ir/graph/builder.h"

namespace limber::compiler::onnx {

// Returns the model's output, or a tuple of them. It throws one error for all of `problems`.
Atom EmitModel(const Model& model, const Path& path, Builder& builder, Problems& problems);

}  // namespace limber::compiler::onnx

#endif  // LIMBER_COMPILER_FRONTEND_ONNX_GRAPHS_H_
