// Makes `main` of a model: its parameters, and the paths that a call may take through the graph.

#ifndef LIMBER_COMPILER_FRONTEND_ONNX_MAIN_FUNCTION_H_
#define LIMBER_COMPILER_FRONTEND_ONNX_MAIN_FUNCTION_H_

#include "compiler/frontend/common/dimensions.h"
#include "compiler/frontend/onnx/file/model.h"
#include "limber/signature.h"

namespace limber::compiler::onnx {

struct MainFunction {
  Function function;
  Signature signature;
};

// `problems` are those of reading the model. Throws one CompileError that lists them and any more.
MainFunction BuildMain(Model model, const DimensionRanges::Ranges& ranges, const Program& program,
                       const Problems& problems);

}  // namespace limber::compiler::onnx

#endif  // LIMBER_COMPILER_FRONTEND_ONNX_MAIN_FUNCTION_H_
