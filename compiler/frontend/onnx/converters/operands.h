// Reads a node's inputs as tensors for formulas, and its attributes with their checks.

#ifndef LIMBER_COMPILER_FRONTEND_ONNX_CONVERTERS_OPERANDS_H_
#define LIMBER_COMPILER_FRONTEND_ONNX_CONVERTERS_OPERANDS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "compiler/frontend/onnx/converters/converter.h"
#include "compiler/ops/common/tensor.h"

namespace limber::compiler::onnx {

// A node's input. The last two fail unless it has that rank or shape.
Tensor StoredInput(NodeView& node, int position);
Tensor TensorInput(NodeView& node, int position);
Tensor InputOfRank(NodeView& node, int position, int rank);
Tensor InputOfShape(NodeView& node, int position, const Exprs& shape);
// An input that must be uint8.
Tensor BytesInput(NodeView& node, int position);

// An attribute that counts something: at least `least`, and small enough to multiply safely.
int64_t CountAttribute(NodeView& node, const std::string& name, int64_t least = 1,
                       std::optional<int64_t> fallback = std::nullopt);
// Which of `choices` a string attribute is. The first is its default.
template <typename Result = int>
Result ChoiceAttribute(NodeView& node, const char* name, const std::vector<std::string>& choices) {
  return static_cast<Result>(Choice(Atom::String(node.String(name, choices[0])), name, choices));
}
// A float attribute that has no default.
std::optional<double> OptionalFloat(NodeView& node, const std::string& name);
// A required attribute that gives the sizes of a tensor.
Exprs ShapeAttribute(NodeView& node, const std::string& name);
// Fails if an attribute is given with any other value.
void RequireDefault(NodeView& node, const std::string& name, double value);

}  // namespace limber::compiler::onnx

#endif  // LIMBER_COMPILER_FRONTEND_ONNX_CONVERTERS_OPERANDS_H_
