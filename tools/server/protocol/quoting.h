// Makes any text safe to put in a reply or a log.
#ifndef LIMBER_TOOLS_SERVER_PROTOCOL_QUOTING_H_
#define LIMBER_TOOLS_SERVER_PROTOCOL_QUOTING_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace limber::server {

// A JSON string. Bytes that are not UTF-8 become U+FFFD.
std::string Quoted(std::string_view text);
// A message that is UTF-8, and short enough for gRPC's trailers.
std::string MessageOf(const absl::Status& status);

}  // namespace limber::server

#endif  // LIMBER_TOOLS_SERVER_PROTOCOL_QUOTING_H_
