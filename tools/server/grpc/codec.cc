// Inputs may be raw or typed. Outputs are always raw, which is all that tritonclient reads.
#include "tools/server/grpc/codec.h"

#include <algorithm>
#include <climits>

#include "tools/server/protocol/errors.h"

namespace limber::server {
namespace {

template <typename Wide>
NamedTensor FromTyped(const auto& elements, InputReader& reader) {
  reader.Expect(elements.size());
  for (const Wide element : elements) reader.Add(element);
  return reader.Finish();
}

NamedTensor FromContents(const inference::Contents& contents, InputReader& reader) {
  const Datatype datatype = reader.datatype();
  if (!datatype) return FromTyped<std::string_view>(contents.bytes_contents(), reader);
  const DType dtype = *datatype;
  if (dtype == DType::kBool) return FromTyped<int64_t>(contents.bool_contents(), reader);
  if (dtype == DType::kInt64) return FromTyped<int64_t>(contents.int64_contents(), reader);
  if (dtype == DType::kUInt64) return FromTyped<uint64_t>(contents.uint64_contents(), reader);
  if (IsSigned(dtype)) return FromTyped<int64_t>(contents.int_contents(), reader);
  if (IsUnsigned(dtype)) return FromTyped<uint64_t>(contents.uint_contents(), reader);
  if (dtype == DType::kFloat32) return FromTyped<double>(contents.fp32_contents(), reader);
  if (dtype == DType::kFloat64) return FromTyped<double>(contents.fp64_contents(), reader);
  reader.Fail("16-bit floats must come in raw_input_contents");
}

void CheckParameters(const auto& owner) {
  for (const auto& [name, value] : owner.parameters()) CheckParameter(name);
}

const inference::Parameter& ParameterOf(const auto& owner, const char* name) {
  const auto found = owner.parameters().find(name);
  return found != owner.parameters().end() ? found->second
                                           : inference::Parameter::default_instance();
}

// Clients differ in which kind of integer they send.
uint64_t CountOf(const auto& owner, const char* name) {
  const inference::Parameter& value = ParameterOf(owner, name);
  if (value.int64_param() < 0 || value.has_string_param() || value.has_bool_param())
    Refuse("'%s' must be an integer from 0 up", name);
  return value.has_uint64_param() ? value.uint64_param() : value.int64_param();
}

SequenceStep StepOf(const inference::InferRequest& message) {
  const inference::Parameter& id = ParameterOf(message, "sequence_id");
  return {
      id.has_string_param() ? SequenceStep::Id(id.string_param()) : CountOf(message, "sequence_id"),
      ParameterOf(message, "sequence_start").bool_param(),
      ParameterOf(message, "sequence_end").bool_param()};
}

}  // namespace

Request DecodeRequest(const inference::InferRequest& message) {
  Request request = {.id = message.id(), .step = StepOf(message)};
  CheckParameters(message);
  const inference::Parameter& timeout = ParameterOf(message, "timeout");
  if (const double microseconds = std::max<double>(timeout.int64_param(), timeout.uint64_param());
      microseconds > 0)
    request.timeout_seconds = microseconds / 1e6;
  const auto& raw = message.raw_input_contents();
  if (!raw.empty() && raw.size() != message.inputs_size()) {
    Refuse("there are %d inputs, but %d raw_input_contents", message.inputs_size(), raw.size());
  }
  for (int i = 0; i < message.inputs_size(); ++i) {
    const inference::Tensor& input = message.inputs(i);
    CheckParameters(input);
    InputReader reader(input.name(), input.datatype(),
                       {input.shape().begin(), input.shape().end()});
    if (!raw.empty() && input.contents().ByteSizeLong() > 0)
      reader.Fail("it has both raw and typed contents");
    request.inputs.push_back(raw.empty() ? FromContents(input.contents(), reader)
                                         : reader.FromBytes(raw[i]));
  }
  for (const inference::InferRequest::Output& output : message.outputs()) {
    CheckParameters(output);
    request.outputs.push_back({.name = output.name(),
                               .classes = static_cast<int64_t>(CountOf(output, "classification"))});
  }
  return request;
}

void EncodeReply(const Reply& reply, inference::InferReply& message) {
  constexpr int64_t kMostBytes = INT_MAX - (1 << 20);
  message.set_model_name(reply.model);
  message.set_model_version(reply.version);
  message.set_id(reply.id);
  int64_t bytes = std::ssize(reply.id);
  for (const auto& [name, tensor, is_binary, classes] : reply.outputs) {
    bytes += RawSize(tensor);
    if (bytes > kMostBytes)
      RefuseWith(absl::StatusCode::kResourceExhausted,
                 "the outputs are beyond gRPC's limit of 2 GiB");
    inference::Tensor& output = *message.add_outputs();
    output.set_name(name);
    output.set_datatype(std::string(DatatypeName(DatatypeOf(tensor))));
    output.mutable_shape()->Add(tensor.shape().begin(), tensor.shape().end());
    AppendRaw(tensor, *message.add_raw_output_contents());
  }
}

}  // namespace limber::server
