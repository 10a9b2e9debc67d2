// Each reader fails with a message that names the input or the attribute.

#include "compiler/frontend/onnx/converters/operands.h"

#include <limits>

#include "compiler/ir/arith/printer.h"

namespace limber::compiler::onnx {

Tensor StoredInput(NodeView& node, int position) {
  return {node.builder(), node.StoredInput(position)};
}

Tensor TensorInput(NodeView& node, int position) { return {node.builder(), node.Input(position)}; }

Tensor InputOfRank(NodeView& node, int position, int rank) {
  Tensor input = TensorInput(node, position);
  if (input.rank() != rank) {
    Fail("input ", position, " has the shape ", ToString(input.shape()), ", but must have rank ",
         rank);
  }
  return input;
}

Tensor InputOfShape(NodeView& node, int position, const Exprs& shape) {
  const Tensor input = InputOfRank(node, position, static_cast<int>(shape.size()));
  for (int axis = 0; axis < input.rank(); ++axis) {
    node.builder().RequireEqual(
        input.size(axis), shape[axis],
        absl::StrCat("axis ", axis, " of input ", position, " has the wrong size"));
  }
  return input.Reshaped(shape);
}

Tensor BytesInput(NodeView& node, int position) {
  if (node.Input(position).dtype() != DType::kUInt8) Fail("input ", position, " must be uint8");
  return TensorInput(node, position);
}

int64_t CountAttribute(NodeView& node, const std::string& name, int64_t least,
                       std::optional<int64_t> fallback) {
  constexpr int64_t kMost = std::numeric_limits<int32_t>::max();
  const int64_t count = node.Int(name, fallback);
  if (count < least || count > kMost) {
    Fail(name, " is ", count, ", but must be from ", least, " to ", kMost);
  }
  return count;
}

std::optional<double> OptionalFloat(NodeView& node, const std::string& name) {
  const std::optional<Atom> given = node.FindAttribute(name, Atom::Kind::kScalar);
  return given ? std::optional(given->real()) : std::nullopt;
}

Exprs ShapeAttribute(NodeView& node, const std::string& name) {
  const std::optional<Atom> given = node.FindAttribute(name, Atom::Kind::kTuple);
  if (!given) Fail("the attribute ", name, " is missing");
  const std::vector<int64_t> sizes = given->integers();
  if (sizes.size() > kMaxRank) Fail(name, " has more than ", kMaxRank, " sizes");
  return RequireSizes(node.builder(), Exprs(sizes.begin(), sizes.end()));
}

void RequireDefault(NodeView& node, const std::string& name, double value) {
  if (node.Float(name, value) != value) Fail(name, " is supported only as ", value);
}

}  // namespace limber::compiler::onnx
