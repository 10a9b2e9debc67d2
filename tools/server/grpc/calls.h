// What gRPC's single calls and its streams share.
#ifndef LIMBER_TOOLS_SERVER_GRPC_CALLS_H_
#define LIMBER_TOOLS_SERVER_GRPC_CALLS_H_

#include <grpcpp/grpcpp.h>

#include <memory>

#include "tools/server/protocol/quoting.h"
#include "tools/server/service/service.h"

namespace limber::server {

using Context = grpc::CallbackServerContext;

inline std::shared_ptr<Exchange> BeginExchange(const Service& service, const Context& context,
                                               const char* method) {
  auto exchange = std::make_shared<Exchange>();
  if (!service.access_log().is_on()) return exchange;
  exchange->transport = "grpc";
  exchange->peer = context.peer();
  exchange->call = method;
  return exchange;
}

// Writes the access log, and gives gRPC's form of `status`.
inline grpc::Status EndExchange(const Service& service, const Exchange& exchange,
                                const absl::Status& status) {
  const std::string message = MessageOf(status);
  service.access_log().Write(exchange, static_cast<int>(status.code()), message);
  return {static_cast<grpc::StatusCode>(status.code()), message};
}

// It throws a Refusal.
inline void Authorize(const Service& service, const Context& context) {
  const auto header = context.client_metadata().find("authorization");
  const bool is_given = header != context.client_metadata().end();
  service.Authorize(is_given ? std::string_view(header->second.data(), header->second.size()) : "");
}

}  // namespace limber::server

#endif  // LIMBER_TOOLS_SERVER_GRPC_CALLS_H_
