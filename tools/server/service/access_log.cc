// Each line is one write to the end of the file, so lines never mingle, and the file can be
// truncated while the server runs.
#include "tools/server/service/access_log.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <nlohmann/json.hpp>
#include <tuple>

#include "absl/time/clock.h"
#include "tools/server/protocol/errors.h"

namespace limber::server {

AccessLog::AccessLog(const std::string& path) {
  if (path.empty()) return;
  descriptor_ = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (descriptor_ < 0) Refuse("%s: cannot write: %s", path, std::strerror(errno));
}

AccessLog::~AccessLog() {
  if (is_on()) close(descriptor_);
}

void AccessLog::Write(const Exchange& exchange, int status, std::string_view error) const {
  if (!is_on()) return;
  constexpr size_t kLongestField = 2000;
  using Seconds = std::chrono::duration<double>;
  nlohmann::ordered_json line = {
      {"time", absl::FormatTime("%Y-%m-%dT%H:%M:%E6SZ", absl::Now(), absl::UTCTimeZone())}};
  const auto add = [&](const char* key, std::string_view text) {
    if (!text.empty()) line[key] = text.substr(0, kLongestField);
  };
  add("transport", exchange.transport);
  add("peer", exchange.peer);
  add("call", exchange.call);
  line["status"] = status;
  line["seconds"] = Seconds(Clock::now() - exchange.arrival).count();
  add("model", exchange.model);
  add("version", exchange.version);
  add("id", exchange.id);
  if (exchange.step.has_id()) {
    const auto* number = std::get_if<uint64_t>(&exchange.step.id);
    number != nullptr ? void(line["sequence_id"] = *number)
                      : add("sequence_id", std::get<std::string>(exchange.step.id));
  }
  if (exchange.queued) line["queue_seconds"] = Seconds(*exchange.queued).count();
  if (exchange.computed) line["compute_seconds"] = Seconds(*exchange.computed).count();
  add("error", error);
  const std::string text =
      line.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
  std::ignore =
      write(descriptor_, text.data(), text.size());  // A full disk must not stop the serving.
}

}  // namespace limber::server
