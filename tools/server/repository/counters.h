// What is counted for one version of a model, across its reloads. Safe from any thread.
#ifndef LIMBER_TOOLS_SERVER_REPOSITORY_COUNTERS_H_
#define LIMBER_TOOLS_SERVER_REPOSITORY_COUNTERS_H_

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>

namespace limber::server {

struct Counters {
  // The upper bounds of a histogram's buckets, in seconds. One more bucket takes the rest.
  static constexpr std::array kBounds = {1e-5,   2.5e-5, 5e-5, 1e-4,  2.5e-4, 5e-4, 1e-3,
                                         2.5e-3, 5e-3,   0.01, 0.025, 0.05,   0.1,  0.25,
                                         0.5,    1.0,    2.5,  5.0,   10.0,   30.0, 60.0};

  struct Durations {
    void Add(std::chrono::nanoseconds time) {
      ++count;
      nanoseconds += time.count();
      ++buckets[std::ranges::lower_bound(kBounds, std::chrono::duration<double>(time).count()) -
                kBounds.begin()];
    }

    std::atomic<uint64_t> count = 0;
    std::atomic<uint64_t> nanoseconds = 0;
    std::array<std::atomic<uint64_t>, kBounds.size() + 1> buckets = {};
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
  std::atomic<int64_t> sequences = 0;
  std::atomic<uint64_t> last_inference_ms = 0;  // Since 1970.
  std::atomic<uint64_t> loads = 0;
  std::atomic<uint64_t> failed_loads = 0;
};

}  // namespace limber::server

#endif  // LIMBER_TOOLS_SERVER_REPOSITORY_COUNTERS_H_
