// Reading a node's inputs and attributes.

#include "compiler/frontend/onnx/converters/converter.h"

#include "compiler/ops/common/support.h"
#include "vm/format/builtin_names.h"

namespace limber::compiler::onnx {

Import::Import(const Model& model, Builder& builder)
    : builder(builder),
      strings(*model.strings),
      tracker(builder),
      narrow(model.narrow_tensors, builder),
      outlines(builder) {
  for (const Atom& constant : strings.constants())
    outlines.Set(constant, {.dtype = DType::kInt64, .is_text = true});
}

Atom NodeView::AsScalar(const Atom& tensor) const {
  if (tensor.type().dimensions) return Reshape(builder(), tensor, {});
  return CallBuiltin(builder(), builtin_name::kReshape, {tensor, Atom::Shape({})},
                     Type::Tensor(outlines().Of(tensor).dtype, {}));
}

std::optional<Outline> NodeView::FindType(const std::string& name) {
  read_attributes_.insert(name);
  return HasAttribute(name) ? node_.attributes.at(name).type : std::nullopt;
}

bool NodeView::HasInput(int position) const {
  return position < std::ssize(inputs_) && !inputs_[position].IsNone();
}

const Atom& NodeView::Input(int position) {
  if (!HasInput(position)) Fail("input ", position, " is missing");
  read_inputs_.insert(position);
  return inputs_[position];
}

Atoms NodeView::AllInputs() {
  Atoms all = {Input(0)};
  for (int position = 1; position < std::ssize(inputs_); ++position) all.push_back(Input(position));
  return all;
}

void NodeView::WidenInputs() {
  for (Atom& input : inputs_) {
    if (!input.IsNone()) input = Widen(builder(), input);
  }
}

const Atom& NodeView::StoredInput(int position) {
  Input(position);
  return stored_inputs_[position];
}

Atom NodeView::ConvertAs(const std::string& type, Atoms inputs, std::optional<int64_t> opset) {
  NodeView other(node_, opset.value_or(opset_), std::move(inputs), shared_, import_, assume_);
  Atom result = FindConverter(type)->convert(other);
  read_attributes_.merge(other.read_attributes_);
  return result;
}

Exprs NodeView::InputIntegers(int position) { return shared_.tracker.Integers(Input(position)); }

Expr NodeView::InputInteger(int position) {
  const Exprs values =
      IntegersOf(Input(position).type().dimensions ? Input(position) : ScalarInput(position));
  if (values.size() != 1) Fail("input ", position, " has ", values.size(), " elements, not one");
  return values[0];
}

std::optional<Exprs> NodeView::Integers(const std::string& attribute, int64_t since, int position) {
  if (opset_ >= since) {
    if (HasInput(position)) return InputIntegers(position);
  } else if (const std::optional<Atom> list = FindAttribute(attribute, Atom::Kind::kTuple)) {
    const std::vector<int64_t> values = list->integers();
    return Exprs(values.begin(), values.end());
  }
  return std::nullopt;
}

Atoms NodeView::ImportGraph(const std::string& name, const Atoms& inputs) {
  const auto found = node_.attributes.find(name);
  if (found == node_.attributes.end() || found->second.graph == nullptr)
    Fail("the graph ", name, " is missing");
  read_attributes_.insert(name);
  return import_(*found->second.graph, inputs);
}

std::optional<Atom> NodeView::FindAttribute(const std::string& name, Atom::Kind kind) {
  const auto found = node_.attributes.find(name);
  if (found == node_.attributes.end()) return std::nullopt;
  if (!found->second.value.Is(kind)) Fail("the attribute ", name, " has the wrong type");
  read_attributes_.insert(name);
  return found->second.value;
}

int64_t NodeView::Int(const std::string& name, std::optional<int64_t> fallback) {
  if (const std::optional<Atom> value = FindAttribute(name, Atom::Kind::kScalar)) {
    return value->integer();
  }
  if (!fallback) Fail("the attribute ", name, " is missing");
  return *fallback;
}

double NodeView::Float(const std::string& name, double fallback) {
  const std::optional<Atom> value = FindAttribute(name, Atom::Kind::kScalar);
  return value ? value->real() : fallback;
}

std::string NodeView::String(const std::string& name, const std::string& fallback) {
  const std::optional<Atom> value = FindAttribute(name, Atom::Kind::kString);
  return value ? value->text() : fallback;
}

std::vector<std::string> NodeView::Unread() const {
  std::vector<std::string> unread;
  for (const auto& [name, value] : node_.attributes) {
    if (!read_attributes_.contains(name)) unread.push_back("the attribute " + name);
  }
  for (int position = 0; position < std::ssize(inputs_); ++position) {
    if (HasInput(position) && !read_inputs_.contains(position)) {
      unread.push_back(absl::StrCat("input ", position));
    }
  }
  return unread;
}

Convert Direct(const char* operator_name, int input_count) {
  return [=](NodeView& node) {
    Atoms arguments(input_count);
    for (int i = 0; i < input_count; ++i) arguments[i] = node.Input(i);
    return node.Call(operator_name, std::move(arguments));
  };
}

Convert Wide(Convert convert) {
  return [convert = std::move(convert)](NodeView& node) {
    const DType dtype = node.Input(0).dtype();
    node.WidenInputs();
    return MapLeaves(convert(node), [&](const Atom& result) {
      return result.dtype() == Widened(dtype) ? Converted(node.builder(), result, dtype) : result;
    });
  };
}

int64_t RequireLiteral(const Expr& value, const std::string& what) {
  const std::optional<int64_t> literal = value.AsInteger();
  if (!literal) Fail(what, " that is known only at run time is not supported; make it a constant");
  return *literal;
}

}  // namespace limber::compiler::onnx
