// Names are those of the command line: `p.0` for a tuple's leaf, and `result_0` for an unnamed
// result.
#include "tools/server/repository/interface.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "limber/elements.h"
#include "tools/server/protocol/classification.h"
#include "tools/server/protocol/errors.h"
#include "tools/server/repository/model_config.h"

namespace limber::server {
namespace {

using Kind = ValueType::Kind;

std::vector<int64_t> ShapeOf(const ValueType& type) {
  if (type.kind == Kind::kScalar) return {};
  if (!type.dimensions || type.kind == Kind::kShape)
    return {type.dimensions ? std::ssize(*type.dimensions) : -1};
  std::vector<int64_t> shape;
  for (const Dimension& dimension : *type.dimensions) shape.push_back(dimension.size.value_or(-1));
  return shape;
}

void AddPorts(const std::string& name, const ValueType& type, std::vector<Port>& ports) {
  if (type.kind == Kind::kTuple) {
    for (size_t i = 0; i < type.items.size(); ++i)
      AddPorts(absl::StrCat(name, ".", i), type.items[i], ports);
    return;
  }
  ports.push_back({name, type, type.kind == Kind::kShape ? DType::kInt64 : type.dtype, ports.size(),
                   ShapeOf(type), ShapeOf(type)});
}

bool Mentions(const std::string& formula, const std::string& symbol) {
  const std::vector<std::string> words = absl::StrSplit(formula, absl::ByAnyChar(" (),-"));
  return formula == symbol || std::ranges::count(words, symbol) > 0;
}

Value ToArgument(const ValueType& type, const Value*& next) {
  if (type.kind == Kind::kTuple) {
    std::vector<Value> items;
    for (const ValueType& item : type.items) items.push_back(ToArgument(item, next));
    return OrRefuse(Value::NewTuple(items));
  }
  const Value& tensor = *next++;
  if (type.kind == Kind::kShape) {
    return OrRefuse(Value::NewShape(
        {static_cast<const int64_t*>(tensor.data()), static_cast<size_t>(tensor.element_count())}));
  }
  if (type.kind != Kind::kScalar) return tensor;
  if (IsFloat(tensor.dtype())) return Value::Float(RealAt(tensor, 0));
  return tensor.dtype() == DType::kBool ? Value::Bool(IntegerAt(tensor, 0) != 0)
                                        : Value::Int(IntegerAt(tensor, 0));
}

void AddLeaves(const ValueType& type, const Value& value, std::vector<Value>& leaves) {
  if (type.kind != Kind::kTuple) return leaves.push_back(value);
  for (size_t i = 0; i < type.items.size(); ++i) AddLeaves(type.items[i], value.items()[i], leaves);
}

std::vector<Port> InputsOf(const Signature& signature) {
  std::vector<Port> ports;
  for (const Parameter& parameter : signature.parameters)
    AddPorts(parameter.name, parameter.type, ports);
  for (const Parameter& parameter : signature.optional_parameters) {
    AddPorts(parameter.name, parameter.type, ports);
    ports.back().is_optional = true;
  }
  return ports;
}

std::vector<Port> OutputsOf(const Signature& signature) {
  std::vector<Port> ports;
  AddPorts("the result", signature.result, ports);
  const std::vector<std::string> names = ResultNames(signature, ports.size());
  for (size_t i = 0; i < names.size(); ++i) ports[i].name = names[i];
  return ports;
}

void RequireDatatype(const Port& port) {
  if (port.is_opaque())
    Refuse("%s is of type %s, but the protocol needs a dtype for it", port.name,
           ToString(port.type));
}

}  // namespace

Interface::Interface(const EntryPoint& function, inference::Config config, const Settings& settings,
                     const std::map<std::string, std::vector<std::string>>& labels)
    : signature_(function.signature()),
      config_(std::move(config)),
      bounds_(settings.dimensions),
      state_(function.module(), settings, config_, InputsOf(signature_), OutputsOf(signature_)) {
  for (const Port& port : InputsOf(signature_)) {
    names_.push_back(port.name);
    required_count_ += port.is_optional ? 0 : 1;
    const bool is_listed = std::ranges::count(config_.input(), port.name, &inference::Input::name);
    if (state_.Supplies(port) && is_listed)
      Refuse("%s lists '%s' as an input, but the server supplies it", kConfigFile, port.name);
    if (!state_.Supplies(port)) RequireDatatype(port);
    (state_.Supplies(port) || (port.is_optional && !is_listed) ? unlisted_ : inputs_)
        .push_back(port);
  }
  for (const Port& port : OutputsOf(signature_)) {
    if (state_.Keeps(port) &&
        std::ranges::count(config_.output(), port.name, &inference::Output::name) == 0)
      continue;
    RequireDatatype(port);
    outputs_.push_back(port);
  }
  Declare(config_, inputs_, outputs_);
  for (Port& port : outputs_) {
    if (labels.contains(port.name)) port.labels = labels.at(port.name);
  }
}

void Interface::RequireBatchAxis() const {
  const bool is_declared = config_.max_batch_size() > 0;
  const std::string symbol =
      inputs_.empty() || inputs_[0].dimensions().empty() ? "" : inputs_[0].dimensions()[0].text;
  if (inputs_.empty() || (symbol.empty() && !is_declared))
    Refuse("max_batch_size needs a first input whose first dimension is a symbol");
  const auto mentions_it = [&](const Dimension& other) {
    return !symbol.empty() && Mentions(other.text, symbol);
  };
  for (const std::vector<Port>* ports : {&inputs_, &outputs_}) {
    for (const Port& port : *ports) {
      const std::span<const Dimension> dimensions = port.dimensions();
      const bool starts_with_it = port.is_array() && !dimensions.empty() &&
                                  dimensions[0].text == symbol && !port.shape.empty() &&
                                  port.shape[0] == -1;
      if ((!starts_with_it && !is_declared) ||
          std::ranges::any_of(dimensions | std::views::drop(1), mentions_it)) {
        Refuse(
            "max_batch_size needs %s as the first dimension of every tensor, and no other, but %s "
            "is %s",
            symbol, port.name, ToString(port.type));
      }
    }
  }
}

std::vector<int64_t> Interface::SmallestShape(const Port& port) const {
  const std::span<const Dimension> dimensions = port.dimensions();
  std::vector<int64_t> sizes(port.model_shape.size(), 1);
  for (size_t axis = 0; axis < std::min(sizes.size(), dimensions.size()); ++axis) {
    const auto bound = bounds_.find(dimensions[axis].text);
    sizes[axis] = dimensions[axis].size.value_or(
        bound != bounds_.end() ? std::max<int64_t>(bound->second.lowest, 1) : 1);
  }
  return port.ClientShape(sizes);
}

NamedTensor Interface::FromRaw(const std::string& bytes) const {
  std::vector<int64_t> shape = inputs_.size() == 1 ? inputs_[0].shape : std::vector<int64_t>();
  // If another size varies, the body is a batch of one.
  if (config_.max_batch_size() > 0 && std::ranges::count(shape, -1) > 1) shape[0] = 1;
  if (inputs_.size() != 1 || std::ranges::count(shape, -1) > 1) {
    Refuse("a body without JSON needs a model with one input, of at most one variable dimension");
  }
  const Datatype datatype = inputs_[0].dtype;
  if (!datatype) {
    std::ranges::replace(shape, -1, 1);
    return {inputs_[0].name, OrRefuse(Value::NewStrings(shape, {bytes}))};
  }
  int64_t rest = std::ssize(bytes) / ByteSize(*datatype);
  for (const int64_t size : shape) rest /= std::max<int64_t>(size, 1);
  std::ranges::replace(shape, -1, rest);
  return InputReader(inputs_[0].name, DatatypeName(inputs_[0].dtype), shape).FromBytes(bytes);
}

// A compiled module was not given the bounds, so they are checked here.
void Interface::Check(const Port& port, const Value& tensor) const {
  if (DatatypeOf(tensor) != port.dtype) {
    Refuse("input '%s' must be %s, but is %s", port.name, DatatypeName(port.dtype),
           DatatypeName(DatatypeOf(tensor)));
  }
  const bool is_shape = port.type.kind == Kind::kShape;
  if (port.type.kind == Kind::kScalar ? tensor.element_count() != 1
                                      : is_shape && tensor.rank() != 1) {
    Refuse("input '%s' must be a %s, but has shape %s", port.name, is_shape ? "vector" : "scalar",
           ShapeText(tensor.shape()));
  }
  const std::span<const Dimension> dimensions = port.dimensions();
  if (std::ssize(dimensions) != (is_shape ? tensor.element_count() : tensor.rank())) return;
  for (size_t axis = 0; axis < dimensions.size(); ++axis) {
    const auto bound = bounds_.find(dimensions[axis].text);
    if (bound == bounds_.end()) continue;
    const int64_t size =
        is_shape ? IntegerAt(tensor, static_cast<int64_t>(axis)) : tensor.shape()[axis];
    const int64_t nearest =
        std::clamp(size, bound->second.lowest, bound->second.highest.value_or(INT64_MAX));
    if (size == nearest) continue;
    Refuse("input '%s': %s is %d, but must be at %s %d", port.name, bound->first, size,
           size < nearest ? "least" : "most", nearest);
  }
}

void Interface::CheckRows(const Request& request) const {
  const auto has_rows = [&](const NamedTensor& input) {
    return std::ranges::count(inputs_, input.name, &Port::name) > 0;
  };
  for (const NamedTensor& input : request.inputs) {
    if (!has_rows(input)) continue;
    if (input.tensor.rank() == 0) Refuse("input '%s' has no batch axis", input.name);
    const NamedTensor& first = *std::ranges::find_if(request.inputs, has_rows);
    const int64_t rows = input.tensor.shape()[0];
    if (rows > config_.max_batch_size()) {
      Refuse("input '%s' has %d rows, but max_batch_size is %d", input.name, rows,
             config_.max_batch_size());
    }
    if (rows != first.tensor.shape()[0]) {
      Refuse("input '%s' has %d rows, but '%s' has %d", input.name, rows, first.name,
             first.tensor.shape()[0]);
    }
  }
}

std::vector<Value> Interface::TakeInputs(Request& request) const {
  if (request.raw_input) request.inputs = {FromRaw(*std::exchange(request.raw_input, {}))};
  std::vector<Value> tensors(required_count_);
  for (const NamedTensor& input : request.inputs) {
    const auto unlisted = std::ranges::find(unlisted_, input.name, &Port::name);
    const Port& port =
        unlisted != unlisted_.end() ? *unlisted : inputs_[IndexOf(inputs_, input.name, "input")];
    RequireDatatype(port);
    if (port.is_optional) tensors.resize(names_.size());
    Value& tensor = tensors[port.leaf];
    if (!tensor.is(Value::Kind::kNone)) Refuse("input '%s' is given twice", input.name);
    tensor = port.FromClient(input.tensor);
    Check(port, tensor);
  }
  for (const Port& port : inputs_) {
    if (!port.is_optional && tensors[port.leaf].is(Value::Kind::kNone))
      Refuse("input '%s' is missing", port.name);
  }
  if (config_.max_batch_size() > 0) CheckRows(request);
  return tensors;
}

std::vector<size_t> Interface::ChooseOutputs(Request& request) const {
  if (request.outputs.empty()) {
    for (const Port& port : outputs_)
      request.outputs.push_back({port.name, {}, request.are_outputs_binary});
  }
  std::vector<size_t> chosen;
  for (const NamedTensor& output : request.outputs) {
    const size_t index = IndexOf(outputs_, output.name, "output");
    if (std::ranges::count(chosen, index) > 0)
      Refuse("output '%s' is asked for twice", output.name);
    if (output.classes < 0 || (output.classes > 0 && !outputs_[index].dtype))
      Refuse("output '%s': classification needs scores, and a count from 1 up", output.name);
    chosen.push_back(index);
  }
  return chosen;
}

std::vector<Value> Interface::ToArguments(std::span<const Value> tensors) const {
  std::vector<Value> arguments;
  const Value* next = tensors.data();
  for (const Parameter& parameter : signature_.parameters)
    arguments.push_back(ToArgument(parameter.type, next));
  arguments.insert(arguments.end(), next, tensors.data() + tensors.size());
  return arguments;
}

std::vector<Value> Interface::FromResult(const Value& result, std::vector<Value>* state) const {
  std::vector<Value> leaves;
  AddLeaves(signature_.result, result, leaves);
  std::vector<Value> tensors;
  for (const Port& port : outputs_)
    tensors.push_back(port.ToClient(port.FromModel(leaves[port.leaf])));
  if (state != nullptr) state_.Keep(leaves, *state);
  return tensors;
}

Value Interface::Classified(size_t output, const Value& scores, int64_t count) const {
  const Port& port = outputs_[output];
  const bool has_rows = config_.max_batch_size() > 0 ||
                        (!port.is_declared && scores.rank() > 1 && port.shape[0] == -1);
  return Classify(scores, count, has_rows, port.labels);
}

}  // namespace limber::server
