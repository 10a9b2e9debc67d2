// Listener: the two listening sockets, and the HTTP connections.
#ifndef LIMBER_TOOLS_SERVER_LISTENER_H_
#define LIMBER_TOOLS_SERVER_LISTENER_H_

#include <chrono>
#include <memory>
#include <string>

#include "tools/server/options.h"

namespace limber::server {

class GrpcTransport;
class Service;

class Listener {
 public:
  // Binds both ports, or throws a Refusal.
  explicit Listener(const Options& options);
  ~Listener();

  bool is_loopback() const;
  // "127.0.0.1:8000".
  std::string http_address() const;
  std::string grpc_address() const;

  // Starts its threads. Both arguments must last until Stop returns.
  void Start(Service& service, GrpcTransport& grpc);
  // Closes the ports. A connection then ends after its next reply.
  void StopAccepting();
  // Lets the replies that are on their way go out, until `deadline`, and closes every connection.
  void Stop(std::chrono::steady_clock::time_point deadline);

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace limber::server

#endif  // LIMBER_TOOLS_SERVER_LISTENER_H_
