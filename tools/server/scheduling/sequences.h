// Sequences: the requests that share a state, and the table of those that are going on.
#ifndef LIMBER_TOOLS_SERVER_SCHEDULING_SEQUENCES_H_
#define LIMBER_TOOLS_SERVER_SCHEDULING_SEQUENCES_H_

#include <atomic>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "tools/server/repository/model.h"

namespace limber::server {

// It holds its model, and so finishes on the version that it began on.
struct Sequence {
  explicit Sequence(std::shared_ptr<Model> begun_on) : model(std::move(begun_on)) {
    ++model->identity().counters->sequences;
  }
  ~Sequence() { --model->identity().counters->sequences; }

  const std::shared_ptr<Model> model;
  std::atomic<Clock::time_point> last_used = Clock::now();
  std::atomic<bool> has_ended = false;
  bool is_running = false;   // Guarded by the scheduler.
  std::vector<Value> state;  // For the one request that is running.
};

// Safe from any thread. `version` is as the request gives it, and so may be empty.
class Sequences {
 public:
  Sequences();

  bool HasAny(const std::string& model) const;
  // Null if there is none. If `step` ends it, no later request finds it.
  std::shared_ptr<Sequence> Find(const std::string& model, const std::string& version,
                                 const SequenceStep& step);
  // It replaces any with the same id and version. It throws a Refusal if the model has too many.
  std::shared_ptr<Sequence> Begin(std::shared_ptr<Model> model, const std::string& version,
                                  const SequenceStep& step);
  // Call when a request of `sequence` has been dealt with.
  void Release(Sequence& sequence, const SequenceStep& step, bool has_succeeded);

 private:
  // By the id, and then the version that the first request gave.
  using Table = std::map<std::pair<SequenceStep::Id, std::string>, std::shared_ptr<Sequence>>;

  void EndIdleOnes(const std::stop_token& stop);

  mutable std::mutex mutex_;
  std::map<std::string, Table> tables_;  // By model. None is empty for long.
  std::condition_variable_any never_;
  std::jthread thread_;
};

}  // namespace limber::server

#endif  // LIMBER_TOOLS_SERVER_SCHEDULING_SEQUENCES_H_
