// Models take turns, so that a flood of requests to one does not starve the others.
#include "tools/server/scheduling/scheduler.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/strings/str_cat.h"

namespace limber::server {
namespace {

constexpr auto kSweepInterval = std::chrono::milliseconds(10);
constexpr auto kCancellationTime = std::chrono::seconds(2);
constexpr double kLongestDelaySeconds = 3600;

struct Company {
  std::vector<size_t> members;
  Clock::time_point due;  // Until then, more may join.
};

// The jobs that would run with `waiting[first]`. None waits for more than half of its time.
Company Gather(const std::deque<Job>& waiting, size_t first) {
  const Job& leader = waiting[first];
  const Settings& settings = leader.model->settings();
  Company company = {{first}, Clock::time_point::min()};
  if (!leader.CanJoin(leader)) return company;
  int64_t rows = leader.Rows();
  bool is_full = rows >= settings.max_batch_size;
  for (size_t i = first + 1; i < waiting.size() && rows < settings.max_batch_size; ++i) {
    if (!leader.CanJoin(waiting[i])) continue;
    is_full |= rows + waiting[i].Rows() >= settings.max_batch_size;
    if (rows + waiting[i].Rows() > settings.max_batch_size) continue;
    company.members.push_back(i);
    rows += waiting[i].Rows();
  }
  if (is_full) return company;
  const std::chrono::duration<double> delay(
      std::min(settings.max_batch_delay_seconds, kLongestDelaySeconds));
  company.due = leader.arrival + std::chrono::duration_cast<Clock::duration>(delay);
  for (const size_t i : company.members) {
    company.due =
        std::min(company.due, waiting[i].arrival + (waiting[i].deadline - waiting[i].arrival) / 2);
  }
  return company;
}

}  // namespace

Scheduler::Scheduler(int cores) : cores_(cores), thread_limit_(cores) {
  for (int i = 0; i < cores; ++i) threads_.emplace_back([this] { Work(); });
  threads_.emplace_back([this] { Sweep(); });
}

Scheduler::~Scheduler() {
  Drain(Clock::now());
  const std::lock_guard lock(mutex_);
  is_stopping_ = true;
  has_work_.notify_all();
  has_changed_.notify_all();
}

std::list<Scheduler::Lane>::iterator Scheduler::FindLane(const Model& model) {
  return std::ranges::find(lanes_, model.identity().counters.get(), &Lane::counters);
}

absl::Status Scheduler::CheckRoomLocked(const Model& model) {
  if (is_draining_) return absl::UnavailableError("the server is shutting down");
  const auto lane = FindLane(model);
  const int64_t limit = model.settings().max_queue;
  if (lane == lanes_.end() || std::ssize(lane->waiting) < limit) return absl::OkStatus();
  return absl::UnavailableError(absl::StrCat("the queue is full, at its limit of ", limit));
}

absl::Status Scheduler::CheckRoom(const Model& model) {
  const std::lock_guard lock(mutex_);
  return CheckRoomLocked(model);
}

void Scheduler::Submit(Job job) {
  std::unique_lock lock(mutex_);
  if (const absl::Status refusal = CheckRoomLocked(*job.model); !refusal.ok()) {
    lock.unlock();
    return job.Finish(refusal);
  }
  auto lane = FindLane(*job.model);
  if (lane == lanes_.end()) lane = lanes_.insert(lane, {job.model->identity().counters.get()});
  ++lane->counters->pending;
  lane->waiting.push_back(std::move(job));
  lock.unlock();
  has_work_.notify_one();
}

std::vector<Job> Scheduler::Take(Lane& lane, Clock::time_point& wake) const {
  std::deque<Job>& waiting = lane.waiting;
  if (waiting.empty() || lane.running >= waiting[0].model->settings().max_running) return {};
  const bool may_wait =
      !is_draining_ && std::ssize(waiting) < waiting[0].model->settings().max_queue;
  const Clock::time_point now = Clock::now();
  std::vector<bool> is_seen(waiting.size());
  for (size_t first = 0; first < waiting.size(); ++first) {
    // The requests of one sequence run one at a time, in the order in which they came.
    Sequence* const sequence = waiting[first].sequence.get();
    if (is_seen[first] || (sequence != nullptr && std::exchange(sequence->is_running, true)))
      continue;
    const auto [members, due] = Gather(waiting, first);
    if (may_wait && now < due) {
      wake = std::min(wake, due);
      for (const size_t i : members) is_seen[i] = true;
      continue;
    }
    std::vector<Job> jobs;
    for (const size_t i : members) jobs.push_back(std::move(waiting[i]));
    for (auto i = members.rbegin(); i != members.rend(); ++i)
      waiting.erase(waiting.begin() + static_cast<ptrdiff_t>(*i));
    lane.counters->pending -= std::ssize(jobs);
    return jobs;
  }
  return {};
}

void Scheduler::Run(std::list<Lane>::iterator lane, std::vector<Job> jobs,
                    std::unique_lock<std::mutex>& lock) {
  ++lane->running;
  lanes_.splice(lanes_.end(), lanes_, lane);
  const auto batch = running_.emplace(running_.end());
  batch->jobs = std::move(jobs);
  thread_limit_ = cores_ + 1 - static_cast<int>(running_.size());
  if (lanes_.size() > 1 || !lane->waiting.empty()) has_work_.notify_one();
  lock.unlock();
  const bool are_finished = RunJobs(batch->jobs, batch->cancellation);
  lock.lock();
  jobs = std::move(batch->jobs);
  running_.erase(batch);
  if (jobs[0].sequence != nullptr) jobs[0].sequence->is_running = false;
  for (; !are_finished && !jobs.empty(); jobs.pop_back()) {
    jobs.back().runs_alone = true;
    jobs.back().started.reset();
    lane->waiting.push_front(std::move(jobs.back()));
    ++lane->counters->pending;
  }
  thread_limit_ = cores_ + 1 - static_cast<int>(running_.size());
  if (--lane->running == 0 && lane->waiting.empty()) lanes_.erase(lane);
  if (is_draining_) has_changed_.notify_all();
  // This may free a model that has been replaced, which takes a while.
  lock.unlock();
  jobs.clear();
  lock.lock();
}

void Scheduler::Work() {
  std::unique_lock lock(mutex_);
  while (!is_stopping_) {
    Clock::time_point wake = Clock::time_point::max();
    std::vector<Job> jobs;
    const auto lane = std::ranges::find_if(
        lanes_, [&](Lane& candidate) { return !(jobs = Take(candidate, wake)).empty(); });
    if (lane != lanes_.end()) {
      Run(lane, std::move(jobs), lock);
    } else {
      has_work_.wait_until(lock, wake);
    }
  }
}

void Scheduler::Sweep() {
  std::unique_lock lock(mutex_);
  while (!has_changed_.wait_for(lock, kSweepInterval, [&] { return is_stopping_; })) {
    const Clock::time_point now = Clock::now();
    const auto is_abandoned = [&](const Job& job) { return !job.Abandoned(now).ok(); };
    for (Batch& batch : running_) {
      if (std::ranges::all_of(batch.jobs, is_abandoned)) batch.cancellation.Cancel();
    }
    std::vector<Job> abandoned;
    for (Lane& lane : lanes_) {
      for (auto job = lane.waiting.begin();
           (job = std::find_if(job, lane.waiting.end(), is_abandoned)) != lane.waiting.end();) {
        --lane.counters->pending;
        abandoned.push_back(std::move(*job));
        job = lane.waiting.erase(job);
      }
    }
    if (abandoned.empty()) continue;
    lanes_.remove_if([](const Lane& lane) { return lane.running == 0 && lane.waiting.empty(); });
    has_work_.notify_one();
    lock.unlock();
    for (Job& job : abandoned) job.Finish(job.Abandoned(now));
    abandoned.clear();
    lock.lock();
    has_changed_.notify_all();
  }
}

bool Scheduler::Drain(Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  is_draining_ = true;
  has_work_.notify_all();
  const auto is_idle = [&] { return lanes_.empty(); };
  if (has_changed_.wait_until(lock, deadline, is_idle)) return true;
  for (const Lane& lane : lanes_) {
    for (const Job& job : lane.waiting) job.cancellation->Cancel();
  }
  for (const Batch& batch : running_) {
    for (const Job& job : batch.jobs) job.cancellation->Cancel();
  }
  return has_changed_.wait_for(lock, kCancellationTime, is_idle);
}

}  // namespace limber::server
