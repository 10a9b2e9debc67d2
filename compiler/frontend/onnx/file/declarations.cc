// An input that is not a plain tensor has a variable of a loose type, and an outline beside it.

#include "compiler/frontend/onnx/file/declarations.h"

#include <utility>

namespace limber::compiler::onnx {
namespace {

// A value that declares no shape may have any rank up to this one.
constexpr int kHighestUndeclaredRank = 5;

// Some exporters write these for any size that they do not know.
bool IsLabel(const std::string& text) {
  return !text.empty() && text != "?" && text != "None" && text != "-1";
}

}  // namespace

Outline ReadOutline(const file::ValueType& type) {
  if (type.has_optional_type() || type.has_sequence_type()) {
    Outline inner = ReadOutline(
        (type.has_optional_type() ? type.optional_type() : type.sequence_type()).elem_type());
    if (inner.is_optional || (inner.is_sequence && type.has_sequence_type()))
      Fail("a sequence can hold only tensors, and an optional only those or a sequence");
    (type.has_optional_type() ? inner.is_optional : inner.is_sequence) = true;
    return inner;
  }
  if (!type.has_tensor_type()) Fail("maps and sparse tensors are not supported");
  const file::TensorType& tensor = type.tensor_type();
  if (tensor.shape().dim_size() > kMaxRank) Fail("ranks above ", kMaxRank, " are not supported");
  Outline outline = OutlineFromCode(tensor.elem_type());
  for (int rank = 0; !tensor.has_shape() && rank <= kHighestUndeclaredRank; ++rank)
    outline.shapes[rank].resize(rank);
  Outline::Sizes sizes;
  for (const file::Dimension& dimension : tensor.shape().dim()) {
    const bool is_fixed =
        !IsLabel(dimension.dim_param()) && dimension.has_dim_value() && dimension.dim_value() >= 0;
    sizes.push_back(is_fixed ? std::optional<Expr>(dimension.dim_value()) : std::nullopt);
  }
  if (tensor.has_shape()) outline.shapes[tensor.shape().dim_size()] = std::move(sizes);
  return outline;
}

void ReadInput(const file::ValueInfo& input, std::map<std::string, Expr>& labels, Model& model) {
  const file::TensorType& declared = input.type().tensor_type();
  const UnusualInput read = {ReadOutline(input.type()), FindNarrowType(declared.elem_type())};
  const Outline& outline = read.outline;
  Type type;
  if (input.type().has_tensor_type() && !outline.is_text)
    type = Type::TensorOfRank(outline.dtype, -1);
  if (outline.is_tensor() && !outline.is_text) {
    Exprs shape;
    for (const std::string& label : ReadLabels(input)) {
      const Expr own = outline.sizes()[shape.size()].value_or(
          Symbol(absl::StrCat(input.name(), "_dim", shape.size())));
      shape.push_back(label.empty() ? own : labels.try_emplace(label, Symbol(label)).first->second);
    }
    type = Type::Tensor(outline.dtype, std::move(shape));
  }
  if (!type.dimensions || read.narrow != nullptr) model.unusual_inputs.emplace(input.name(), read);
  model.inputs.push_back(Atom::Variable(input.name(), std::move(type)));
}

Atom ReadOptionalInput(const file::ValueInfo& input, const Atom& weight) {
  const auto& declared = input.type().tensor_type().shape().dim();
  Exprs shape = weight.shape();
  for (int axis = 0; axis < weight.rank(); ++axis) {
    const bool is_fixed = axis < declared.size() && declared[axis].has_dim_value() &&
                          shape[axis].IsLiteral(declared[axis].dim_value());
    if (!is_fixed) shape[axis] = Symbol(absl::StrCat(input.name(), "_dim", axis));
  }
  return Atom::Variable(input.name(), Type::Tensor(weight.dtype(), std::move(shape)));
}

std::vector<std::string> ReadLabels(const file::ValueInfo& output) {
  std::vector<std::string> labels;
  for (const file::Dimension& dimension : output.type().tensor_type().shape().dim())
    labels.push_back(IsLabel(dimension.dim_param()) ? dimension.dim_param() : "");
  return labels;
}

}  // namespace limber::compiler::onnx
