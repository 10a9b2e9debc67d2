// The protocol over gRPC.
#ifndef LIMBER_TOOLS_SERVER_GRPC_TRANSPORT_H_
#define LIMBER_TOOLS_SERVER_GRPC_TRANSPORT_H_

#include <chrono>
#include <memory>

#include "tools/server/options.h"

namespace limber::server {

class Service;

// It listens on nothing itself, as gRPC cannot limit its connections. It is handed each one.
class GrpcTransport {
 public:
  GrpcTransport(Service& service, const Options& options);
  ~GrpcTransport();

  // Takes over a connected socket, or closes it if there are too many. One thread at a time.
  void Adopt(int socket);
  // Lets the replies that are on their way go out, until `deadline`, and closes every connection.
  void Stop(std::chrono::steady_clock::time_point deadline);

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace limber::server

#endif  // LIMBER_TOOLS_SERVER_GRPC_TRANSPORT_H_
