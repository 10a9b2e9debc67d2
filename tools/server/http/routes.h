// The protocol's HTTP routes, apart from any socket.
#ifndef LIMBER_TOOLS_SERVER_HTTP_ROUTES_H_
#define LIMBER_TOOLS_SERVER_HTTP_ROUTES_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "tools/server/options.h"
#include "tools/server/protocol/exchange.h"

namespace limber::server {

class Service;

inline constexpr char kJsonLengthHeader[] = "Inference-Header-Content-Length";

// Valid only while Route runs. A header that is absent is empty.
struct HttpRequest {
  std::string_view method;
  std::string_view target;
  std::string_view authorization;
  std::string_view origin;
  std::string_view content_encoding;
  std::string_view json_length;
  std::string_view body;
};

struct HttpReply {
  int status = 200;
  std::string body = {};
  const char* content_type = "application/json";
  std::optional<size_t> json_length = std::nullopt;
  std::string error = {};
};

HttpReply ErrorReply(const absl::Status& error);

// The refusal that the headers alone earn, so that a body need not be read for it.
absl::Status Admit(const Service& service, const HttpRequest& request);

void LogAccess(const Service& service, const Exchange& exchange, const HttpReply& reply);

// For a request that has been admitted. `done` is called once, on any thread.
void Route(Service& service, const Options& options, const HttpRequest& request,
           const std::shared_ptr<Exchange>& exchange, const std::function<void(HttpReply)>& done);

}  // namespace limber::server

#endif  // LIMBER_TOOLS_SERVER_HTTP_ROUTES_H_
