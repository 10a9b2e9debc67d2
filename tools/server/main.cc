// limber-server, which `limber serve` starts: parses the command line, serves, and drains on a
// signal.
#include <sys/resource.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "tools/server/grpc/transport.h"
#include "tools/server/listener.h"
#include "tools/server/protocol/errors.h"
#include "tools/server/service/service.h"

namespace limber::server {
namespace {

constexpr int kFault = 1;
constexpr int kWrongUsage = 2;
constexpr double kDaySeconds = 86400;

void AddOptions(CLI::App& app, Options& options, std::optional<std::string>& token_file) {
  const auto add = [&](const char* name, auto& value, const char* description, auto lowest,
                       auto highest) {
    app.add_option(name, value, description)
        ->check(CLI::Range(lowest, highest).description(""))
        ->capture_default_str();
  };
  app.add_option("DIR", options.folder, "The folder of models")->required();
  app.add_option("--host", options.host, "The address to listen on")->capture_default_str();
  add("--http-port", options.http_port, "For HTTP and /metrics; 0 takes a free one", 0, 65535);
  add("--grpc-port", options.grpc_port, "For gRPC; 0 takes a free one", 0, 65535);
  app.add_option_function<std::string>(
         "--token-file", [&](const std::string& path) { token_file = path; },
         "Holds the bearer token to require (default: $LIMBER_TOKEN)")
      ->type_name("FILE");
  add("--threads", options.threads, "Cores for requests and their kernels", 1, kMaxThreads);
  add("--max-queue", options.max_queue, "Requests that may wait for one model", 1, 1 << 16);
  add("--max-connections", options.max_connections, "On each port", 1, 1 << 20);
  add("--max-body-bytes", options.max_body_bytes, "Of one request", size_t{1}, size_t{INT32_MAX});
  add("--max-held-bytes", options.max_held_bytes,
      "Of all bodies together, and of all unsent replies", int64_t{1}, INT64_MAX);
  add("--timeout-seconds", options.timeout_seconds, "For a request to wait and run; 0 is no limit",
      0.0, kDaySeconds);
  add("--idle-seconds", options.idle_seconds, "For a client to send a request or take a reply", 0.1,
      kDaySeconds);
  add("--poll-seconds", options.poll_seconds, "Between looks at DIR; 0 is never", 0.0, kDaySeconds);
  add("--drain-seconds", options.drain_seconds, "For requests to finish after SIGTERM", 0.0,
      kDaySeconds);
  app.add_option("--keep-failures", options.failures_folder,
                 "Save each request that fails in a model, for --replay")
      ->type_name("DIR");
  add("--max-failure-bytes", options.max_failure_bytes, "Of all that is kept there", int64_t{1},
      INT64_MAX);
  app.add_option("--access-log", options.access_log, "Append a line of JSON for each request")
      ->type_name("FILE");
}

// It is never an argument, which any user could read.
std::string ReadToken(const std::optional<std::string>& file) {
  const char* variable = std::getenv("LIMBER_TOKEN");
  if (!file && variable == nullptr) return "";
  std::string line = file ? "" : variable;
  if (file) std::getline(std::ifstream(*file), line);
  std::string token(absl::StripAsciiWhitespace(absl::StripPrefix(line, "\xEF\xBB\xBF")));
  if (token.empty()) Refuse("%s gives no token", file.value_or("LIMBER_TOKEN"));
  return token;
}

void RaiseDescriptorLimit() {
  rlimit limit = {};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

void Serve(Options& options) {
  if (!std::filesystem::is_directory(options.folder)) Refuse("%s is not a folder", options.folder);
  // The modules that are kept there would be served, or count as models that have failed.
  if (const std::string& kept = options.failures_folder; !kept.empty()) {
    const std::string within =
        weakly_canonical(absolute(Path(kept))).lexically_relative(canonical(Path(options.folder)));
    if (within == "." || !within.starts_with('.'))
      Refuse("--keep-failures needs a folder outside %s", options.folder);
  }
  RaiseDescriptorLimit();
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGIO, SIG_IGN);  // A writer that meets a lease raises it.
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGTERM);
  sigaddset(&stop_signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);

  Listener listener(options);
  options.allows_control = listener.is_loopback() || !options.token.empty();
  Service service(options);
  GrpcTransport grpc(service, options);
  absl::PrintF("HTTP on %s, gRPC on %s\n", listener.http_address(), listener.grpc_address());
  std::fflush(stdout);
  listener.Start(service, grpc);

  int received = 0;
  sigwait(&stop_signals, &received);
  for (const int second : {SIGTERM, SIGINT}) std::signal(second, [](int) { std::_Exit(kFault); });
  pthread_sigmask(SIG_UNBLOCK, &stop_signals, nullptr);
  std::fputs("draining\n", stderr);
  listener.StopAccepting();
  const Clock::time_point deadline = DeadlineAfter(options.drain_seconds);
  const bool is_idle = service.Drain(deadline);
  // Even at the deadline, the refusals have to go out.
  const Clock::time_point end = std::max(deadline, DeadlineAfter(1));
  listener.Stop(end);
  if (!is_idle) std::_Exit(0);
  grpc.Stop(end);
}

int Main(int argc, char** argv) {
  Options options = {.threads = VirtualMachine().threads()};
  std::optional<std::string> token_file;
  CLI::App app("Serves a folder of models over the Open Inference Protocol.", "limber serve");
  AddOptions(app, options, token_file);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kWrongUsage;
  }
  const absl::Status status = Attempt([&] {
    options.token = ReadToken(token_file);
    Serve(options);
  });
  if (!status.ok()) absl::FPrintF(stderr, "%s\n", status.message());
  return status.ok() ? 0 : kFault;
}

}  // namespace
}  // namespace limber::server

int main(int argc, char** argv) { return limber::server::Main(argc, argv); }
