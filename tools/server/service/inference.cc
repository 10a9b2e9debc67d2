// The path of an inference: to a model and a sequence, into the queue, and back as a reply.
#include <algorithm>
#include <cmath>
#include <utility>

#include "tools/server/protocol/errors.h"
#include "tools/server/service/service.h"

namespace limber::server {
namespace {

void Count(Counters& counters, bool succeeded, Clock::time_point arrival) {
  (succeeded ? counters.successes : counters.failures).Add(Clock::now() - arrival);
  counters.last_inference_ms =
      std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
}

}  // namespace

Request Service::Route(const std::string& name, const std::string& version,
                       absl::FunctionRef<Request()> decode, Job& job) {
  // A sequence goes on even if its model has been replaced or unloaded.
  absl::StatusOr<std::shared_ptr<Model>> latest =
      Attempt([&] { return repository_.Find(name, version); });
  if (!latest.ok() && !sequences_.HasAny(name)) throw Refusal{latest.status()};
  job.model = latest.value_or(nullptr);
  if (latest.ok()) {
    if (const absl::Status room = scheduler_.CheckRoom(*job.model); !room.ok()) throw Refusal{room};
  }
  Request request = decode();
  job.step = request.step;
  if (job.step.has_id() && !job.step.starts)
    job.sequence = sequences_.Find(name, version, job.step);
  job.model = job.sequence != nullptr ? job.sequence->model : OrRefuse(std::move(latest));
  if (job.sequence != nullptr || !job.model->settings().has_sequences) return request;
  if (!job.step.has_id())
    Refuse("the model keeps a state, so a request needs a sequence_id that is not 0 or empty");
  if (!job.step.starts) {
    Refuse(
        "there is no sequence %s: it has ended, was idle for too long, or was not begun with "
        "sequence_start",
        job.step.IdText());
  }
  return request;
}

absl::StatusOr<Reply> Service::Conclude(const Job& job, Reply reply,
                                        const std::vector<size_t>& chosen,
                                        absl::StatusOr<std::vector<Value>> outputs) {
  Count(*job.model->identity().counters, outputs.ok(), job.arrival);
  if (job.sequence != nullptr) sequences_.Release(*job.sequence, job.step, outputs.ok());
  if (!outputs.ok()) {
    const bool is_kept = failures_ && job.started && !absl::IsCancelled(outputs.status());
    return is_kept ? failures_->Keep(job, outputs.status()) : outputs.status();
  }
  return Attempt([&] {
    for (size_t i = 0; i < chosen.size(); ++i) {
      NamedTensor& output = reply.outputs[i];
      output.tensor = std::move((*outputs)[chosen[i]]);
      if (output.classes > 0)
        output.tensor = job.model->interface().Classified(chosen[i], output.tensor, output.classes);
    }
    return std::move(reply);
  });
}

void Service::Infer(const std::string& name, const std::string& version,
                    absl::FunctionRef<Request()> decode, const std::shared_ptr<Exchange>& exchange,
                    std::function<void(absl::StatusOr<Reply>)> done) {
  Job job = {.arrival = Clock::now(), .cancellation = {exchange, &exchange->cancellation}};
  exchange->model = name;
  const absl::Status accepted = Attempt([&] {
    const auto decode_and_note = [&] {
      Request decoded = decode();
      exchange->id = decoded.id;
      exchange->step = decoded.step;
      return decoded;
    };
    Request request = Route(name, version, decode_and_note, job);
    const Model& model = *job.model;
    exchange->version = model.identity().version;
    job.inputs = model.interface().TakeInputs(request);
    job.deadline = DeadlineAfter(
        std::min(request.timeout_seconds.value_or(INFINITY), model.settings().timeout_seconds));
    std::vector<size_t> chosen = model.interface().ChooseOutputs(request);
    Reply reply = {name, model.identity().version, std::move(request.id),
                   std::move(request.outputs)};
    job.on_finish = [this, exchange, done, reply = std::move(reply), chosen = std::move(chosen)](
                        const Job& finished, absl::StatusOr<std::vector<Value>> outputs) mutable {
      if (finished.started) {
        exchange->queued = *finished.started - finished.arrival;
        exchange->computed = Clock::now() - *finished.started;
      }
      done(Conclude(finished, std::move(reply), chosen, std::move(outputs)));
    };
    if (job.sequence == nullptr && model.settings().has_sequences)
      job.sequence = sequences_.Begin(job.model, version, job.step);
  });
  if (accepted.ok()) return scheduler_.Submit(std::move(job));
  if (job.model != nullptr) {
    Count(*job.model->identity().counters, false, job.arrival);
  } else {
    ++unrouted_;
  }
  done(accepted);
}

}  // namespace limber::server
