// The calls that do something: inference, loading and unloading, and who may ask for them.
#include "tools/server/service/service.h"

#include <algorithm>
#include <cmath>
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

void Count(Counters& counters, bool succeeded, Clock::time_point arrival) {
  (succeeded ? counters.successes : counters.failures).Add(Clock::now() - arrival);
  counters.last_inference_ms =
      std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
}

}  // namespace

void Service::Authorize(std::string_view header) const {
  constexpr std::string_view kScheme = "Bearer ";
  if (options_.token.empty()) return;
  if (!absl::StartsWithIgnoreCase({header.data(), header.size()}, kScheme.data()) ||
      !IsSameSecret(header.substr(kScheme.size()), options_.token)) {
    RefuseWith(absl::StatusCode::kUnauthenticated,
               "the header 'Authorization: Bearer TOKEN' is missing or wrong");
  }
}

void Service::Infer(const std::string& name, const std::string& version,
                    absl::FunctionRef<Request()> decode, std::shared_ptr<Cancellation> cancellation,
                    std::function<void(absl::StatusOr<Reply>)> done) {
  Job job = {.arrival = Clock::now(), .cancellation = std::move(cancellation)};
  const absl::Status accepted = Attempt([&] {
    job.model = repository_.Find(name, version);
    const Model& model = *job.model;
    if (const absl::Status room = scheduler_.CheckRoom(model); !room.ok()) throw Refusal{room};
    Request request = decode();
    job.inputs = model.interface().TakeInputs(request);
    job.deadline = DeadlineAfter(
        std::min(request.timeout_seconds.value_or(INFINITY), model.settings().timeout_seconds));
    std::vector<size_t> chosen = model.interface().ChooseOutputs(request);
    Reply reply = {name, model.identity().version, std::move(request.id),
                   std::move(request.outputs)};
    job.finish = [reply = std::move(reply), chosen = std::move(chosen),
                  counters = model.identity().counters, arrival = job.arrival,
                  done](absl::StatusOr<std::vector<Value>> outputs) mutable {
      Count(*counters, outputs.ok(), arrival);
      if (!outputs.ok()) return done(outputs.status());
      for (size_t i = 0; i < chosen.size(); ++i)
        reply.outputs[i].tensor = std::move((*outputs)[chosen[i]]);
      done(std::move(reply));
    };
  });
  if (accepted.ok()) return scheduler_.Submit(std::move(job));
  if (job.model != nullptr) {
    Count(*job.model->identity().counters, false, job.arrival);
  } else {
    ++unrouted_;
  }
  done(accepted);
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
