// Inference over HTTP: a body is JSON, followed by the bytes of any binary tensors.
#ifndef LIMBER_TOOLS_SERVER_PROTOCOL_JSON_CODEC_H_
#define LIMBER_TOOLS_SERVER_PROTOCOL_JSON_CODEC_H_

#include <optional>
#include <string>
#include <string_view>

#include "tools/server/protocol/messages.h"

namespace limber::server {

// json_decoder.cc. These throw a Refusal.

// Without `json_length`, the whole body is JSON.
Request DecodeRequest(std::string_view body, std::optional<size_t> json_length);

// The body of a repository call, which may be empty.
struct ControlBody {
  bool only_ready = false;
  std::vector<std::string> parameters;
};
ControlBody DecodeControl(std::string_view body);

// gzip or zlib data.
std::string Inflate(std::string_view compressed, size_t max_bytes);

// json_encoder.cc

struct EncodedReply {
  std::string body;
  std::optional<size_t> json_length;  // If anything is binary.
};
EncodedReply EncodeReply(const Reply& reply);

}  // namespace limber::server

#endif  // LIMBER_TOOLS_SERVER_PROTOCOL_JSON_CODEC_H_
