// Each job has a text, of which a part is computed. A step spends its tokens on the rest, oldest
// job first. That one rule gives continuous batching and chunked prefill, and a preempted job
// resumes by it too.

#include "vm/generate/scheduler.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "vm/base/errors.h"
#include "vm/generate/drafts.h"

namespace limber::vm {
namespace {

// Beyond this many rows, a step waits for arithmetic instead of memory, and a guess is not cheap.
constexpr int64_t kMostRowsWithDrafts = 8;

Value BorrowedVector(const std::vector<int64_t>& values) {
  return Value::Tensor(DType::kInt64, {std::ssize(values)}, values.data(), nullptr);
}

}  // namespace

Scheduler::Scheduler(const EngineOptions& options, VirtualMachine machine, EntryPoint step,
                     Value cache, int64_t vocabulary_size)
    : options_(options),
      machine_(std::move(machine)),
      step_(std::move(step)),
      cache_value_(std::move(cache)),
      cache_(*PagedCache::From(cache_value_)),
      prefixes_(cache_),
      vocabulary_size_(vocabulary_size) {}

int64_t Scheduler::context() const {
  return std::min(cache_.layout().context, cache_.page_limit() * kPageTokens);
}

EngineStatistics Scheduler::statistics() const {
  EngineStatistics now = totals_;
  absl::flat_hash_set<int32_t> cached;
  for (const int64_t sequence : prefixes_.sequences())
    cached.insert(cache_.Pages(sequence).begin(), cache_.Pages(sequence).end());
  for (const Job& job : jobs_) {
    ++(job.sequence ? now.running : now.waiting);
    if (!job.sequence) continue;
    for (const int32_t page : cache_.Pages(*job.sequence)) cached.erase(page);
  }
  now.page_limit = cache_.page_limit();
  now.pages_cached = std::ssize(cached);
  now.pages_in_use = cache_.used_pages() - now.pages_cached;
  return now;
}

absl::StatusOr<RequestId> Scheduler::Add(Request request) {
  if (std::ssize(jobs_) >= options_.max_requests)
    return Exhausted("the queue is full: it has %d requests", jobs_.size());
  const int64_t length = std::ssize(request.prompt);
  Sampler sampler(std::move(request.sampling), request.prompt);
  jobs_.push_back({next_id_++, std::move(request.prompt),
                   length + std::min(request.max_tokens, context() - length),
                   std::move(request.stop_tokens), std::move(sampler)});
  return jobs_.back().id;
}

void Scheduler::Cancel(RequestId request) {
  const auto job = std::ranges::find(jobs_, request, &Job::id);
  if (job == jobs_.end()) return;
  Suspend(*job);
  jobs_.erase(job);
}

Sampler* Scheduler::FindSampler(RequestId request) {
  const auto job = std::ranges::find(jobs_, request, &Job::id);
  return job == jobs_.end() ? nullptr : &job->sampler;
}

// The last token is always computed, since its logits are needed.
void Scheduler::Start(Job& job) {
  const std::span<const Token> text = std::span(job.text).first(job.text.size() - 1);
  Prefix prefix = prefixes_.Find(text);
  for (const Job& other : jobs_) {
    if (!other.sequence) break;
    const int64_t length = std::min(CommonLength(other.text, text), other.computed);
    if (length > prefix.length) prefix = {*other.sequence, length};
  }
  job.sequence = next_id_++;
  job.computed = prefix.length;
  if (prefix.length == 0) return cache_.Add(*job.sequence);
  cache_.Fork(prefix.sequence, *job.sequence, prefix.length);
}

void Scheduler::Suspend(Job& job) {
  if (job.sequence) prefixes_.Keep(*std::exchange(job.sequence, std::nullopt), job.text);
}

// Room comes from the cached prefixes, and then from the youngest jobs. So the oldest always goes
// on.
bool Scheduler::Extend(Jobs::iterator job, int64_t count) {
  while (!cache_.Extend(*job->sequence, count)) {
    if (prefixes_.EvictPage()) continue;
    const auto youngest =
        std::prev(std::find_if(job, jobs_.end(), [](const Job& other) { return !other.sequence; }));
    if (youngest == job) return false;
    Suspend(*youngest);
    ++totals_.preemptions;
  }
  return true;
}

Scheduler::Batch Scheduler::Plan() {
  Batch batch;
  const int64_t preemptions = totals_.preemptions;
  const int64_t most_drafted =
      std::min(options_.draft_tokens, kMostRowsWithDrafts / std::ssize(jobs_) - 1);
  for (auto job = jobs_.begin(); job != jobs_.end(); ++job) {
    const int64_t room = options_.step_tokens - std::ssize(batch.tokens);
    const bool is_new = !job->sequence;
    if (room == 0 || (is_new && totals_.preemptions > preemptions)) break;
    if (is_new) Start(*job);
    const int64_t length = std::ssize(job->text);
    const int64_t count = std::min(length - job->computed, room);
    const bool is_sampled = job->computed + count == length;
    const bool may_draft = is_sampled && !job->sampler.is_masked();
    job->draft = Draft(
        job->text, may_draft ? std::min({most_drafted, room - count, job->end - length - 1}) : 0);
    if (!Extend(job, count + std::ssize(job->draft))) {
      if (is_new) Suspend(*job);
      break;
    }
    if (!job->cached_tokens) totals_.cached_tokens += job->cached_tokens.emplace(job->computed);
    const auto first = job->text.begin() + job->computed;
    batch.tokens.insert(batch.tokens.end(), first, first + count);
    for (int64_t i = 0; is_sampled && i <= std::ssize(job->draft); ++i)
      batch.wanted.push_back(std::ssize(batch.tokens) - 1 + i);
    batch.tokens.insert(batch.tokens.end(), job->draft.begin(), job->draft.end());
    batch.jobs.push_back(job);
  }
  return batch;
}

// A guess is kept if the sampler chooses it anyway, so guessing never changes the text.
bool Scheduler::Advance(Job& job, std::span<float>& logits, std::vector<Generated>& results) {
  job.computed = cache_.Length(*job.sequence);
  if (job.computed < std::ssize(job.text)) return false;
  const std::span<float> rows = logits;
  logits = logits.subspan((job.draft.size() + 1) * vocabulary_size_);
  totals_.drafted_tokens += std::ssize(job.draft);
  for (size_t i = 0;; ++i) {
    Generated& next = results.emplace_back(
        Generated{.request = job.id, .cached_tokens = job.cached_tokens.value_or(0)});
    job.sampler.Choose(rows.subspan(i * vocabulary_size_, vocabulary_size_), next);
    job.text.push_back(next.chosen.token);
    if (std::ssize(job.text) == job.end) next.ending = Ending::kLength;
    if (std::ranges::count(job.stop_tokens, next.chosen.token) > 0) next.ending = Ending::kStop;
    if (next.ending != Ending::kNone || i == job.draft.size() || job.draft[i] != next.chosen.token)
      break;
    ++totals_.accepted_tokens;
  }
  job.computed = std::ssize(job.text) - 1;
  cache_.Truncate(*job.sequence, job.computed);
  return results.back().ending != Ending::kNone;
}

absl::StatusOr<std::vector<Generated>> Scheduler::Step(const CallOptions& options) {
  std::vector<Generated> results;
  if (!has_work()) return results;
  const Batch batch = Plan();
  absl::StatusOr<Value> logits = machine_.Call(
      step_, {BorrowedVector(batch.tokens), BorrowedVector(batch.wanted), cache_value_}, options);
  if (logits.ok() && (!logits->is_tensor() ||
                      logits->shape() != Dimensions({std::ssize(batch.wanted), vocabulary_size_})))
    logits = Invalid("step must give logits for %d rows, but gave %s", batch.wanted.size(),
                     Describe(*logits));
  if (!logits.ok()) {
    cache_.UndoStep();
    return logits.status();
  }
  cache_.EndStep();
  std::span<float> rows(static_cast<float*>(logits->data()), logits->element_count());
  for (const auto job : batch.jobs) {
    if (!Advance(*job, rows, results)) continue;
    Suspend(*job);
    jobs_.erase(job);
  }
  ++totals_.steps;
  totals_.computed_tokens += std::ssize(batch.tokens);
  totals_.generated_tokens += std::ssize(results);
  return results;
}

}  // namespace limber::vm
