// Names and messages may hold any bytes, and JSON and gRPC need UTF-8.
#include "tools/server/protocol/quoting.h"

#include <nlohmann/json.hpp>

namespace limber::server {

std::string Quoted(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string MessageOf(const absl::Status& status) {
  constexpr size_t kLongest = 2000;
  std::string text(status.message());
  // The cause may come after a long name, so the middle is what goes.
  if (text.size() > kLongest)
    text = text.substr(0, kLongest / 2) + "..." + text.substr(text.size() - kLongest / 2);
  return nlohmann::json::parse(Quoted(text));
}

}  // namespace limber::server
