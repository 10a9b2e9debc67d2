// What one import of a model's graph may take for granted.

#ifndef LIMBER_COMPILER_FRONTEND_ONNX_PATH_H_
#define LIMBER_COMPILER_FRONTEND_ONNX_PATH_H_

#include "compiler/ir/arith/traverse.h"

namespace limber::compiler::onnx {

// One way through a model's graph. main_function.cc says why there may be two.
struct Path {
  // If set, nodes may assume things about the inputs' sizes, and add those conditions here.
  Exprs* assumptions = nullptr;
  bool is_general = false;
  ExprSet untied = {};  // Sizes of inputs that share a label, but are not taken to agree.
};

}  // namespace limber::compiler::onnx

#endif  // LIMBER_COMPILER_FRONTEND_ONNX_PATH_H_
