// Reads an ONNX model into the graph IR.

#ifndef LIMBER_COMPILER_FRONTEND_ONNX_IMPORTER_H_
#define LIMBER_COMPILER_FRONTEND_ONNX_IMPORTER_H_

#include <string_view>

#include "compiler/frontend/common/imported_model.h"
#include "compiler/frontend/onnx/file/external_data.h"
#include "limber/compile_options.h"

namespace limber::compiler {

// Throws one CompileError that lists everything it could not import.
ImportedModel ImportOnnx(std::string_view bytes, const onnx::ExternalData& external,
                         const CompileOptions& options);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_FRONTEND_ONNX_IMPORTER_H_
