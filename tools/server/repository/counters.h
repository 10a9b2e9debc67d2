// What is counted for one version of a model, across its reloads. Safe from any thread.
#ifndef LIMBER_TOOLS_SERVER_REPOSITORY_COUNTERS_H_
#define LIMBER_TOOLS_SERVER_REPOSITORY_COUNTERS_H_

#include <atomic>
#include <chrono>
#include <cstdint>

namespace limber::server {

struct Counters {
  struct Durations {
    void Add(std::chrono::nanoseconds time) {
      ++count;
      nanoseconds += time.count();
    }

    std::atomic<uint64_t> count = 0;
    std::atomic<uint64_t> nanoseconds = 0;
  };

  // Requests, from start to end.
  Durations successes;
  Durations failures;
  // The stages of those that succeed. Inputs and outputs take time only in a batch.
  Durations queued;
  Durations joining;
  Durations computing;
  Durations splitting;

  std::atomic<uint64_t> inferences = 0;  // A request's rows if the model batches, and otherwise 1.
  std::atomic<uint64_t> executions = 0;
  std::atomic<int64_t> pending = 0;
  std::atomic<uint64_t> last_inference_ms = 0;  // Since 1970.
  std::atomic<uint64_t> loads = 0;
  std::atomic<uint64_t> failed_loads = 0;
};

}  // namespace limber::server

#endif  // LIMBER_TOOLS_SERVER_REPOSITORY_COUNTERS_H_
