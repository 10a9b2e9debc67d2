// Exchange: one call of the protocol, from its arrival to its reply.
#ifndef LIMBER_TOOLS_SERVER_PROTOCOL_EXCHANGE_H_
#define LIMBER_TOOLS_SERVER_PROTOCOL_EXCHANGE_H_

#include <optional>
#include <string>

#include "limber/virtual_machine.h"
#include "tools/server/protocol/messages.h"

namespace limber::server {

// Any thread may cancel it. The rest is for the access log, and is complete once there is a reply.
struct Exchange {
  Cancellation cancellation;
  const Clock::time_point arrival = Clock::now();

  // From the transport.
  const char* transport = "";
  std::string peer;
  std::string call;

  // From the service, for an inference.
  std::string model;
  std::string version;
  std::string id;
  SequenceStep step;
  std::optional<Clock::duration> queued;
  std::optional<Clock::duration> computed;
};

}  // namespace limber::server

#endif  // LIMBER_TOOLS_SERVER_PROTOCOL_EXCHANGE_H_
