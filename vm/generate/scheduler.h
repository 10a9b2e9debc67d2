// What an Engine is made of: its requests, and the choice of the tokens that each step computes.

#ifndef LIMBER_VM_GENERATE_SCHEDULER_H_
#define LIMBER_VM_GENERATE_SCHEDULER_H_

#include <cstdint>
#include <list>
#include <optional>
#include <span>
#include <vector>

#include "limber/engine.h"
#include "vm/cache/paged_cache.h"
#include "vm/generate/prefixes.h"
#include "vm/generate/sampler.h"

namespace limber::vm {

// Its methods are those of Engine, for arguments that have been checked.
class Scheduler {
 public:
  Scheduler(const EngineOptions& options, VirtualMachine machine, EntryPoint step, Value cache,
            int64_t vocabulary_size);

  int64_t vocabulary_size() const { return vocabulary_size_; }
  int64_t context() const;
  EngineStatistics statistics() const;
  bool has_work() const { return !jobs_.empty(); }

  absl::StatusOr<RequestId> Add(Request request);
  void Cancel(RequestId request);
  // Null if the request is over.
  Sampler* FindSampler(RequestId request);
  absl::StatusOr<std::vector<Generated>> Step(const CallOptions& options);

 private:
  struct Job {
    RequestId id;
    std::vector<Token> text;  // The prompt and the output.
    int64_t end;              // The length at which the text must stop.
    std::vector<Token> stop_tokens;
    Sampler sampler;
    std::optional<int64_t> sequence = std::nullopt;  // In the cache, while the job is running.
    std::optional<int64_t> cached_tokens = std::nullopt;
    int64_t computed = 0;
    std::vector<Token> draft = {};
  };
  using Jobs = std::list<Job>;

  struct Batch {
    std::vector<int64_t> tokens;
    std::vector<int64_t> wanted;  // The rows that need logits.
    std::vector<Jobs::iterator> jobs;
  };

  Batch Plan();
  void Start(Job& job);
  bool Extend(Jobs::iterator job, int64_t count);
  void Suspend(Job& job);
  // Samples from the job's rows of `logits`, which it removes. Returns whether the job is over.
  bool Advance(Job& job, std::span<float>& logits, std::vector<Generated>& results);

  EngineOptions options_;
  VirtualMachine machine_;
  EntryPoint step_;
  Value cache_value_;
  PagedCache& cache_;
  Prefixes prefixes_;
  int64_t vocabulary_size_;
  Jobs jobs_;            // Oldest first. Those that are running come before the rest.
  int64_t next_id_ = 0;  // For requests and sequences alike.
  EngineStatistics totals_;
};

}  // namespace limber::vm

#endif  // LIMBER_VM_GENERATE_SCHEDULER_H_
