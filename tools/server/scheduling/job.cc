// Joins requests along their first axis, and cuts the results apart.
#include "tools/server/scheduling/job.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "tools/server/protocol/errors.h"

namespace limber::server {
namespace {

using Tensors = std::vector<Value>;

std::vector<int64_t> WithRows(const Value& tensor, int64_t rows) {
  std::vector<int64_t> shape(tensor.shape().begin(), tensor.shape().end());
  shape[0] = rows;
  return shape;
}

int64_t TotalRows(std::span<const Job> jobs) {
  int64_t rows = 0;
  for (const Job& job : jobs) rows += job.Rows();
  return rows;
}

Tensors Join(std::span<const Job> jobs) {
  const int64_t rows = TotalRows(jobs);
  Tensors joined;
  for (const Value& first : jobs[0].inputs) {
    const size_t index = joined.size();
    if (first.is_strings()) {
      std::vector<std::string> texts;
      for (const Job& job : jobs)
        std::ranges::copy(job.inputs[index].strings(), std::back_inserter(texts));
      joined.push_back(OrRefuse(Value::NewStrings(WithRows(first, rows), std::move(texts))));
      continue;
    }
    joined.push_back(OrRefuse(Value::NewTensor(first.dtype(), WithRows(first, rows))));
    char* next = static_cast<char*>(joined.back().data());
    for (const Job& job : jobs) {
      next = std::copy_n(static_cast<const char*>(job.inputs[index].data()),
                         job.inputs[index].byte_size(), next);
    }
  }
  return joined;
}

std::vector<Tensors> Split(const Tensors& outputs, std::span<const Job> jobs) {
  std::vector<Tensors> parts(jobs.size());
  for (const Value& output : outputs) {
    // A config may declare a batch axis that the model does not keep.
    if (output.rank() == 0 || output.shape()[0] != TotalRows(jobs))
      Refuse("an output does not have one row for each row of the inputs");
    int64_t offset = 0;
    for (size_t i = 0; i < jobs.size(); ++i) {
      parts[i].push_back(output.Part(WithRows(output, jobs[i].Rows()), offset));
      offset += parts[i].back().element_count();
    }
  }
  return parts;
}

// A call that fails leaves a state of tensors as it was, so that its request can be sent again.
Tensors ComputeStep(Model::Machine& machine, Job& job, const CallOptions& options) {
  Sequence& sequence = *job.sequence;
  absl::StatusOr<Tensors> outputs =
      Attempt([&] { return machine.Call(job.inputs, job.step, sequence.state, options); });
  if (!outputs.ok() && job.model->interface().state().has_objects()) sequence.has_ended = true;
  return OrRefuse(std::move(outputs));
}

std::vector<Tensors> Compute(Model::Machine& machine, std::span<Job> jobs,
                             const Cancellation& cancellation) {
  if (jobs[0].sequence != nullptr && jobs[0].sequence->has_ended)
    Refuse("sequence %s has ended", jobs[0].step.IdText());
  const bool is_batch = jobs.size() > 1;
  const Clock::time_point start = Clock::now();
  for (Job& job : jobs) job.started = start;
  const Tensors inputs = is_batch ? Join(jobs) : jobs[0].inputs;
  const Clock::time_point joined = Clock::now();
  const Clock::time_point deadline = std::ranges::min_element(jobs, {}, &Job::deadline)->deadline;
  const CallOptions options = {.deadline = is_batch ? start + (deadline - start) / 2 : deadline,
                               .cancellation = &cancellation};
  const Tensors outputs = jobs[0].sequence != nullptr ? ComputeStep(machine, jobs[0], options)
                                                      : machine.Call(inputs, options);
  const Clock::time_point computed = Clock::now();
  std::vector<Tensors> parts = is_batch ? Split(outputs, jobs) : std::vector<Tensors>(1, outputs);

  Counters& counters = *jobs[0].model->identity().counters;
  ++counters.executions;
  for (const Job& job : jobs) {
    counters.inferences += std::max<int64_t>(job.Rows(), 1);
    counters.queued.Add(start - job.arrival);
    counters.joining.Add(joined - start);
    counters.computing.Add(computed - joined);
    counters.splitting.Add(Clock::now() - computed);
  }
  return parts;
}

}  // namespace

int64_t Job::Rows() const {
  const bool has_batch_axis =
      model->settings().max_batch_size > 0 || model->interface().config().max_batch_size() > 0;
  if (!has_batch_axis || sequence != nullptr || inputs.empty() ||
      model->interface().OverridesDefault(inputs))
    return 0;
  const auto has_same_rows = [&](const Value& input) {
    return input.rank() > 0 && input.shape()[0] == inputs[0].shape()[0];
  };
  return std::ranges::all_of(inputs, has_same_rows) ? inputs[0].shape()[0] : 0;
}

bool Job::CanJoin(const Job& other) const {
  const auto trailing = [](const Value& input) { return input.shape().subspan(1); };
  return model == other.model && model->joins_requests() && !runs_alone && !other.runs_alone &&
         Rows() > 0 && other.Rows() > 0 &&
         std::ranges::equal(inputs, other.inputs, {}, trailing, trailing);
}

absl::Status Job::Abandoned(Clock::time_point now) const {
  if (cancellation->cancelled()) return absl::CancelledError("the request was cancelled");
  return now < deadline
             ? absl::OkStatus()
             : absl::DeadlineExceededError("the request passed its deadline while it waited");
}

bool RunJobs(std::span<Job> jobs, const Cancellation& cancellation) {
  Model::Machine machine(*jobs[0].model);
  if (jobs.size() == 1) {
    jobs[0].Finish(Attempt([&] { return Compute(machine, jobs, *jobs[0].cancellation)[0]; }));
    return true;
  }
  absl::StatusOr<std::vector<Tensors>> parts =
      Attempt([&] { return Compute(machine, jobs, cancellation); });
  for (size_t i = 0; parts.ok() && i < jobs.size(); ++i) jobs[i].Finish(std::move((*parts)[i]));
  return parts.ok();
}

}  // namespace limber::server
