// Starting and stopping, loading and unloading, and who may ask for anything.
#include "tools/server/service/service.h"

#include <utility>

#include "absl/strings/match.h"
#include "tools/server/protocol/errors.h"

namespace limber::server {
namespace {

// Its time depends on `given` alone.
bool IsSameSecret(std::string_view given, std::string_view secret) {
  volatile size_t difference = given.size() ^ secret.size();
  for (size_t i = 0; i < given.size(); ++i) {
    difference = difference | static_cast<unsigned char>(given[i] ^ secret[i % secret.size()]);
  }
  return difference == 0;
}

}  // namespace

Service::Service(const Options& options)
    : options_(options),
      access_log_(options.access_log),
      scheduler_(options.threads),
      repository_(options, scheduler_.machine_options()) {
  if (!options.failures_folder.empty())
    failures_.emplace(options.failures_folder, options.max_failure_bytes);
}

void Service::Authorize(std::string_view header) const {
  constexpr std::string_view kScheme = "Bearer ";
  if (options_.token.empty()) return;
  if (!absl::StartsWithIgnoreCase({header.data(), header.size()}, kScheme.data()) ||
      !IsSameSecret(header.substr(kScheme.size()), options_.token)) {
    RefuseWith(absl::StatusCode::kUnauthenticated,
               "the header 'Authorization: Bearer TOKEN' is missing or wrong");
  }
}

void Service::Control(const std::string& name, bool loads,
                      const std::vector<std::string>& parameters, Repository::Done done) {
  if (!options_.allows_control) {
    return done(absl::PermissionDeniedError(
        "loading and unloading are off, as the server listens beyond loopback and has no token"));
  }
  for (const std::string& parameter : parameters) {
    if (parameter == "config" || parameter.starts_with("file:")) {
      return done(absl::InvalidArgumentError(
          "a model or its settings cannot be uploaded; put them in the repository"));
    }
  }
  loads ? repository_.Load(name, std::move(done)) : repository_.Unload(name, std::move(done));
}

bool Service::Drain(Clock::time_point deadline) {
  constexpr auto kPatience = std::chrono::seconds(1);
  repository_.Stop(Clock::now());
  return scheduler_.Drain(deadline) && repository_.Stop(Clock::now() + kPatience);
}

}  // namespace limber::server
