// Reconciles a model's tensors with those of its config. There, `dims` and `reshape` leave out the
// batch axis, which every tensor has if `max_batch_size` is above 0.
#include "tools/server/repository/port.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tools/common/numpy_files.h"
#include "tools/server/protocol/errors.h"
#include "tools/server/protocol/messages.h"
#include "tools/server/repository/model_config.h"

namespace limber::server {
namespace {

using Shape = std::vector<int64_t>;

bool Agree(Dimensions first, Dimensions second) {
  return std::ranges::equal(first, second,
                            [](int64_t a, int64_t b) { return a == b || a == -1 || b == -1; });
}

// `sizes` fit `from`. Those that vary there fill the ones that vary in `to`, in order.
Shape Translate(Dimensions sizes, const Shape& from, Shape to) {
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == -1) *std::ranges::find(to, -1) = sizes[axis];
  }
  return to;
}

Value Convert(const Port& port, const char* role, Value tensor, const Shape& from,
              const Shape& to) {
  if (!port.is_declared) return tensor;
  if (!Agree(tensor.shape(), from)) {
    Refuse("%s '%s' has shape %s, but %s declares %s", role, port.name, ShapeText(tensor.shape()),
           kConfigFile, ShapeText(from));
  }
  return tensor.Reshaped(Translate(tensor.shape(), from, to));
}

// How many sizes vary, and the product of the others.
std::pair<int64_t, int64_t> Measure(Shape shape) {
  const int64_t varying = std::erase(shape, -1);
  return {varying, OrRefuse(Value::BorrowTensor(DType::kBool, shape, nullptr)).element_count()};
}

Shape WithBatchAxis(const auto& dims, int64_t max_batch_size) {
  Shape shape(max_batch_size > 0 ? 1 : 0, -1);
  shape.insert(shape.end(), dims.begin(), dims.end());
  if (shape.size() > kMaxRank) Refuse("it has more than %d dimensions", kMaxRank);
  return shape;
}

bool HasKnownRank(const Port& port) { return !port.is_array() || port.type.dimensions.has_value(); }

void CheckBatchAxis(const Port& port, int64_t max_batch_size) {
  const bool has_it = port.is_array() && !port.shape.empty() &&
                      (port.shape[0] == -1 || (port.shape[0] == 1 && max_batch_size == 1));
  if (!has_it) {
    Refuse("max_batch_size needs a first dimension that varies, but the model has %s",
           ToString(port.type));
  }
}

// `tensor` is an Input or an Output of the config. What it leaves out comes from the port.
void Reconcile(auto& tensor, Port& port, int64_t max_batch_size) {
  inference::DataType type = inference::TYPE_STRING;
  if (port.dtype) inference::DataType_Parse("TYPE_" + std::string(DatatypeName(port.dtype)), &type);
  if (tensor.data_type() != inference::TYPE_INVALID && tensor.data_type() != type) {
    Refuse("its data_type is %s, but the model has %s", DataType_Name(tensor.data_type()),
           DataType_Name(type));
  }
  tensor.set_data_type(type);

  const bool is_batched = max_batch_size > 0;
  if (is_batched) CheckBatchAxis(port, max_batch_size);
  if (tensor.dims().empty() && !tensor.has_reshape()) {
    tensor.mutable_dims()->Add(port.shape.begin() + (is_batched ? 1 : 0), port.shape.end());
    // These only describe the usual call, so they are not enforced.
    if (!is_batched || !HasKnownRank(port) || !tensor.dims().empty()) return;
    // Triton has no empty `dims`, so its clients send a batch of scalars as a column.
    tensor.add_dims(1);
    tensor.mutable_reshape();
  }

  const Shape shape = WithBatchAxis(tensor.dims(), max_batch_size);
  Shape model_shape =
      tensor.has_reshape() ? WithBatchAxis(tensor.reshape().shape(), max_batch_size) : shape;
  if (Measure(shape) != Measure(model_shape)) {
    Refuse("its dims %s cannot be reshaped to %s", ShapeText(shape), ShapeText(model_shape));
  }
  if (port.shape.empty() && model_shape == Shape{1}) model_shape.clear();  // Triton's scalar.
  if (HasKnownRank(port) && !Agree(model_shape, port.shape)) {
    Refuse("it is declared as %s%s, but the model has %s", ShapeText(model_shape),
           is_batched ? " with the batch axis" : "", ToString(port.type));
  }
  port.shape = shape;
  port.model_shape = model_shape;
  port.is_declared = true;
}

// Returns the ports that `tensors` list, in that order.
std::vector<Port> Reconcile(auto& tensors, const std::vector<Port>& ports, const char* role,
                            int64_t max_batch_size) {
  std::vector<Port> listed;
  for (auto& tensor : tensors) {
    if (std::ranges::count(listed, tensor.name(), &Port::name) > 0)
      Refuse("%s '%s' is listed twice", role, tensor.name());
    Port& port = listed.emplace_back(ports[IndexOf(ports, tensor.name(), role)]);
    Within(absl::StrFormat("%s '%s'", role, port.name),
           [&] { Reconcile(tensor, port, max_batch_size); });
  }
  return listed;
}

}  // namespace

Value Port::Zeros(Dimensions sizes) const {
  Value zeros = OrRefuse(Value::NewTensor(dtype.value_or(DType::kUInt8), sizes));
  std::memset(zeros.data(), 0, zeros.byte_size());
  return dtype
             ? zeros
             : OrRefuse(Value::NewStrings(sizes, std::vector<std::string>(zeros.element_count())));
}

Value Port::FromModel(const Value& value) const {
  return is_opaque() || value.is_tensor() ? value : tools::AsArray(value, type.dtype);
}

Value Port::FromClient(Value tensor) const {
  return Convert(*this, "input", std::move(tensor), shape, model_shape);
}

Value Port::ToClient(Value tensor) const {
  return Convert(*this, "output", std::move(tensor), model_shape, shape);
}

Shape Port::ClientShape(Dimensions sizes) const { return Translate(sizes, model_shape, shape); }

void Declare(inference::Config& config, std::vector<Port>& inputs, std::vector<Port>& outputs) {
  for (const Port& port : inputs) {
    if (std::ranges::count(config.input(), port.name, &inference::Input::name) == 0)
      config.add_input()->set_name(port.name);
  }
  if (config.output().empty()) {
    for (const Port& port : outputs) config.add_output()->set_name(port.name);
  }
  Within(kConfigFile, [&] {
    inputs = Reconcile(*config.mutable_input(), inputs, "input", config.max_batch_size());
    for (int i = 0; i < config.input_size(); ++i) {
      if (config.input(i).optional() && !inputs[i].is_optional)
        Refuse("input '%s' is optional, but the model has no default for it", inputs[i].name);
      config.mutable_input(i)->set_optional(inputs[i].is_optional);
    }
    outputs = Reconcile(*config.mutable_output(), outputs, "output", config.max_batch_size());
  });
}

size_t IndexOf(const std::vector<Port>& ports, const std::string& name, const char* role) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  if (found != ports.end()) return found - ports.begin();
  Refuse(
      "there is no %s '%s'; the model has %s", role, name,
      ports.empty() ? "none" : absl::StrJoin(ports, ", ", [](std::string* out, const Port& port) {
        *out += port.name;
      }));
}

}  // namespace limber::server
