// Reads an ONNX model into the graph IR.

#ifndef LIMBER_COMPILER_FRONTEND_ONNX_IMPORTER_H_
#define LIMBER_COMPILER_FRONTEND_ONNX_IMPORTER_H_

#include <string_view>

#include "compiler/frontend/onnx/file/external_data.h"
#include "compiler/ir/graph/nodes.h"
#include "limber/compile_options.h"
#include "limber/signature.h"

namespace limber::compiler {

struct ImportedModel {
  // One function, `main`, whose parameters are the model's inputs. Several outputs make a tuple.
  Program program;
  // What callers see of `main`: the model's labels, its defaults and its outputs' names.
  Signature signature;
};

// Throws one CompileError that lists everything it could not import.
ImportedModel ImportOnnx(std::string_view bytes, const onnx::ExternalData& external,
                         const CompileOptions& options);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_FRONTEND_ONNX_IMPORTER_H_
