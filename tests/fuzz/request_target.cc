// Fuzzes the server's request decoder.

#include "tests/fuzz/targets.h"
#include "tools/server/protocol/errors.h"
#include "tools/server/protocol/json_codec.h"
#include "tools/server/protocol/quoting.h"

namespace limber::fuzz {
namespace {

constexpr size_t kMostInflated = 1 << 20;

// The request's inputs, as a request again.
server::EncodedReply Echo(server::Request request, bool is_binary) {
  for (server::NamedTensor& input : request.inputs) {
    input.name = "x";
    input.is_binary = is_binary;
  }
  server::EncodedReply echo = server::EncodeReply({.outputs = std::move(request.inputs)});
  constexpr std::string_view kKey = R"("outputs")";
  echo.body.replace(echo.body.find(kKey), kKey.size(), R"( "inputs")");
  return echo;
}

}  // namespace

Fault FuzzRequest(std::string_view bytes) {
  server::Attempt([&] { server::Inflate(bytes, kMostInflated); }).IgnoreError();
  server::Attempt([&] { server::DecodeControl(bytes); }).IgnoreError();
  std::string body(bytes);
  std::optional<size_t> json_length;
  if (const size_t end = body.find('\0'); end != std::string::npos)
    body.erase(*(json_length = end), 1);
  const absl::StatusOr<server::Request> request =
      server::Attempt([&] { return server::DecodeRequest(body, json_length); });
  if (!request.ok()) {
    return server::MessageOf(request.status()).empty() ? Fault("a refusal has no message")
                                                       : std::nullopt;
  }
  for (const bool is_binary : {false, true}) {
    const server::EncodedReply first = Echo(*request, is_binary);
    const absl::StatusOr<server::Request> again =
        server::Attempt([&] { return server::DecodeRequest(first.body, first.json_length); });
    if (!again.ok()) return "what was written is refused: " + again.status().ToString();
    if (Echo(*again, is_binary).body != first.body)
      return "the tensors change when they are written and read";
  }
  return std::nullopt;
}

}  // namespace limber::fuzz
