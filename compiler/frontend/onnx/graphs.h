// Emits a model's graphs: the main one, those in attributes, and the bodies of its functions.

#ifndef LIMBER_COMPILER_FRONTEND_ONNX_GRAPHS_H_
#define LIMBER_COMPILER_FRONTEND_ONNX_GRAPHS_H_

#include <optional>
#include <vector>

#include "compiler/frontend/onnx/file/model.h"
#include "compiler/frontend/onnx/path.h"
#include "compiler/ir/graph/builder.h"

namespace limber::compiler::onnx {

struct Emitted {
  Atom result;  // The model's output, or a tuple of them.
  std::vector<std::optional<ValueType>>
      unusual;  // For each output whose type does not describe it.
};

// It throws one error for all of `problems`.
Emitted EmitModel(const Model& model, const Path& path, Builder& builder, Problems& problems);

}  // namespace limber::compiler::onnx

#endif  // LIMBER_COMPILER_FRONTEND_ONNX_GRAPHS_H_
