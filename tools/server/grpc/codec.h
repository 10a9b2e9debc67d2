// Inference over gRPC, to and from its messages.
#ifndef LIMBER_TOOLS_SERVER_GRPC_CODEC_H_
#define LIMBER_TOOLS_SERVER_GRPC_CODEC_H_

#include "tools/server/protocol/inference.pb.h"
#include "tools/server/protocol/messages.h"

namespace limber::server {

// These throw a Refusal.
Request DecodeRequest(const inference::InferRequest& message);
void EncodeReply(const Reply& reply, inference::InferReply& message);

}  // namespace limber::server

#endif  // LIMBER_TOOLS_SERVER_GRPC_CODEC_H_
