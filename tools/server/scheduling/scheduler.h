// Scheduler: a bounded queue for each model, and one worker for each core.
#ifndef LIMBER_TOOLS_SERVER_SCHEDULING_SCHEDULER_H_
#define LIMBER_TOOLS_SERVER_SCHEDULING_SCHEDULER_H_

#include <atomic>
#include <condition_variable>
#include <deque>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

#include "tools/server/scheduling/job.h"

namespace limber::server {

// Safe from any thread.
class Scheduler {
 public:
  explicit Scheduler(int cores);
  ~Scheduler();

  // For a model's VMs. A kernel gets the cores that no other request is using.
  MachineOptions machine_options() const {
    return {.threads = cores_, .thread_limit = &thread_limit_};
  }

  // Why a job for `model` would be refused now, or OK.
  absl::Status CheckRoom(const Model& model);
  // A job that is refused is finished at once.
  void Submit(Job job);
  // Refuses new jobs, and waits for the others. At `deadline` it cancels them. Returns false if a
  // kernel that cannot be interrupted is still running.
  bool Drain(Clock::time_point deadline);

 private:
  // It exists while its model has jobs. Its counters stand for the model, through reloads.
  struct Lane {
    Counters* counters;
    std::deque<Job> waiting = {};
    int running = 0;
  };

  struct Batch {
    std::vector<Job> jobs;
    Cancellation cancellation;
  };

  std::list<Lane>::iterator FindLane(const Model& model);
  absl::Status CheckRoomLocked(const Model& model);
  void Work();
  void Run(std::list<Lane>::iterator lane, std::vector<Job> jobs,
           std::unique_lock<std::mutex>& lock);
  // The jobs of `lane` that should run now. If some are waiting for company, it brings `wake`
  // forward.
  std::vector<Job> Take(Lane& lane, Clock::time_point& wake) const;
  // Ends the jobs that nobody waits for, since every worker may be busy.
  void Sweep();

  const int cores_;
  std::atomic<int> thread_limit_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_changed_;
  std::list<Lane> lanes_;  // The one that has waited longest is first.
  std::list<Batch> running_;
  bool is_draining_ = false;
  bool is_stopping_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace limber::server

#endif  // LIMBER_TOOLS_SERVER_SCHEDULING_SCHEDULER_H_
