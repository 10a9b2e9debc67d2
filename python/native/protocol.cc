// Reads a request of the Open Inference Protocol, and writes its reply.
#include "python/native/protocol.h"

#include <nanobind/stl/string.h>

#include <optional>
#include <string>

#include "python/native/tensor.h"
#include "python/native/values.h"
#include "tools/server/protocol/errors.h"
#include "tools/server/protocol/json_codec.h"

namespace limber::python {
namespace {

server::Request Decode(const nb::bytes& body) {
  return ValueOrRaise(server::Attempt([&] {
    server::Request request = server::DecodeRequest({body.c_str(), body.size()}, std::nullopt);
    for (const server::NamedTensor& output : request.outputs) {
      if (output.classes != 0) server::Refuse("the parameter 'classification' is not supported");
    }
    return request;
  }));
}

nb::dict InputTensors(const server::Request& request) {
  nb::dict inputs;
  for (const server::NamedTensor& input : request.inputs) {
    inputs[Text(input.name)] = input.tensor.is_strings()
                                   ? ToPython(input.tensor, nullptr)
                                   : NewTensorObject(Value(input.tensor), /*is_writable=*/false);
  }
  return inputs;
}

nb::list WantedOutputs(const server::Request& request) {
  nb::list names;
  for (const server::NamedTensor& output : request.outputs) names.append(Text(output.name));
  return names;
}

nb::bytes EncodeReply(const server::Request& request, std::string model, const nb::dict& outputs) {
  server::Reply reply = {.model = std::move(model), .version = "1", .id = request.id};
  for (const auto [name, tensor] : outputs) {
    const ValueType strings = {.kind = ValueType::Kind::kStrings};
    const bool is_text = nb::str(tensor.attr("dtype")).equal(nb::str("object"));
    reply.outputs.push_back(
        {nb::cast<std::string>(name), ToValue(tensor, is_text ? &strings : nullptr)});
  }
  const std::string body =
      ValueOrRaise(server::Attempt([&] { return server::EncodeReply(reply).body; }));
  return nb::bytes(body.data(), body.size());
}

}  // namespace

void BindProtocol(nb::module_& module) {
  nb::class_<server::Request>(module, "InferenceRequest", nb::is_final())
      .def_static("decode", Decode)
      .def_prop_ro("inputs", InputTensors)
      .def_prop_ro("output_names", WantedOutputs)
      .def("encode_reply", EncodeReply);
}

}  // namespace limber::python
