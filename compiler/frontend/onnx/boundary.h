// Converts between the values that a caller sees and those of a graph, and describes the former.

#ifndef LIMBER_COMPILER_FRONTEND_ONNX_BOUNDARY_H_
#define LIMBER_COMPILER_FRONTEND_ONNX_BOUNDARY_H_

#include <optional>

#include "compiler/frontend/onnx/converters/converter.h"
#include "limber/signature.h"

namespace limber::compiler::onnx {

class Boundary {
 public:
  Boundary(const Model& model, Import& import) : model_(model), import_(import) {}

  Atom Enter(const Atom& input);
  Atom Leave(const Atom& output);
  // For an output that has not left yet, if its type would not show what it is.
  std::optional<ValueType> Describe(const Atom& output) const;

 private:
  Atoms WithStrings(const Atom& value);

  const Model& model_;
  Import& import_;
  Atoms strings_;  // What the builtins for strings take after the value, once one is needed.
};

// It shows only the sizes that are fixed.
ValueType DescribeOutline(const Outline& outline);

}  // namespace limber::compiler::onnx

#endif  // LIMBER_COMPILER_FRONTEND_ONNX_BOUNDARY_H_
