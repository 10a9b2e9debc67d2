// Job: an accepted request, on its way to a result.
#ifndef LIMBER_TOOLS_SERVER_SCHEDULING_JOB_H_
#define LIMBER_TOOLS_SERVER_SCHEDULING_JOB_H_

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "tools/server/repository/model.h"
#include "tools/server/scheduling/sequences.h"

namespace limber::server {

struct Job {
  std::shared_ptr<Model> model;
  std::vector<Value> inputs;
  Clock::time_point arrival;
  Clock::time_point deadline;
  std::shared_ptr<Cancellation> cancellation;
  std::shared_ptr<Sequence> sequence;  // Null if it belongs to none.
  SequenceStep step;
  // Called once, with every output of the model. It must not throw.
  std::function<void(const Job&, absl::StatusOr<std::vector<Value>>)> on_finish;
  bool runs_alone = false;
  std::optional<Clock::time_point> started;  // When it entered the model.

  void Finish(absl::StatusOr<std::vector<Value>> outputs) const {
    on_finish(*this, std::move(outputs));
  }

  // Its size on the batch axis, or 0 if it has none.
  int64_t Rows() const;
  bool CanJoin(const Job& other) const;
  // Why nobody waits for it any longer, or OK.
  absl::Status Abandoned(Clock::time_point now) const;
};

// Finishes jobs that can join, with one call, which `cancellation` ends. If a joint call fails, or
// uses half of the time that any job has left, it finishes none and returns false. Each should then
// run alone, so that one request's fault is never another's.
bool RunJobs(std::span<Job> jobs, const Cancellation& cancellation);

}  // namespace limber::server

#endif  // LIMBER_TOOLS_SERVER_SCHEDULING_JOB_H_
