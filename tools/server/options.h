// The server's settings, from its command line. docs/serving.md describes each.
#ifndef LIMBER_TOOLS_SERVER_OPTIONS_H_
#define LIMBER_TOOLS_SERVER_OPTIONS_H_

#include <cstddef>
#include <cstdint>
#include <string>

namespace limber::server {

// In requests and in files of settings.
inline constexpr int kMaxJsonDepth = 32;

struct Options {
  std::string folder;
  std::string host = "127.0.0.1";
  int http_port = 8000;
  int grpc_port = 8001;
  std::string token;
  bool allows_control = false;  // Loading and unloading by request.
  int threads = 0;
  int max_queue = 32;
  int max_connections = 1024;
  size_t max_body_bytes = 64 << 20;
  int64_t max_held_bytes = 1 << 30;
  double timeout_seconds = 60;
  double idle_seconds = 60;
  double poll_seconds = 0.5;
  double drain_seconds = 25;
  std::string failures_folder;  // Empty if none are kept.
  int64_t max_failure_bytes = int64_t{4} << 30;
  std::string access_log;
};

}  // namespace limber::server

#endif  // LIMBER_TOOLS_SERVER_OPTIONS_H_
