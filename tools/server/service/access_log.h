// The access log: one line of JSON for each call.
#ifndef LIMBER_TOOLS_SERVER_SERVICE_ACCESS_LOG_H_
#define LIMBER_TOOLS_SERVER_SERVICE_ACCESS_LOG_H_

#include <string>
#include <string_view>

#include "tools/server/protocol/exchange.h"

namespace limber::server {

// Safe from any thread.
class AccessLog {
 public:
  // With an empty path, it writes nothing. It throws a Refusal.
  explicit AccessLog(const std::string& path);
  AccessLog(const AccessLog&) = delete;
  AccessLog& operator=(const AccessLog&) = delete;
  ~AccessLog();

  bool is_on() const { return descriptor_ >= 0; }
  // `status` is in the transport's own terms.
  void Write(const Exchange& exchange, int status, std::string_view error) const;

 private:
  int descriptor_ = -1;
};

}  // namespace limber::server

#endif  // LIMBER_TOOLS_SERVER_SERVICE_ACCESS_LOG_H_
