// Reads what a file declares of its inputs and outputs.

#ifndef LIMBER_COMPILER_FRONTEND_ONNX_FILE_DECLARATIONS_H_
#define LIMBER_COMPILER_FRONTEND_ONNX_FILE_DECLARATIONS_H_

#include <map>
#include <string>
#include <vector>

#include "compiler/frontend/onnx/file/tensors.h"

namespace limber::compiler::onnx {

// It keeps only the sizes that are fixed.
Outline ReadOutline(const file::ValueType& type);

// Adds an input to `model`. `labels` has the symbols of the inputs so far.
void ReadInput(const file::ValueInfo& input, std::map<std::string, Expr>& labels, Model& model);

// It takes the dtype and the rank of its default, and the sizes that the input declares too.
Atom ReadOptionalInput(const file::ValueInfo& input, const Atom& weight);

std::vector<std::string> ReadLabels(const file::ValueInfo& output);

}  // namespace limber::compiler::onnx

#endif  // LIMBER_COMPILER_FRONTEND_ONNX_FILE_DECLARATIONS_H_
