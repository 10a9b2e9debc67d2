// The thread pool. A loop is cut into equal pieces, and each thread gets a contiguous range of
// them. It takes its own from the front, then steals others' from the back, so a thread that is
// asleep or descheduled delays nobody by more than the piece in its hands.
#include "vm/run/thread_pool.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>

#include "limber/virtual_machine.h"
#include "vm/base/architectures/architecture.h"
#include "vm/run/watch.h"

namespace limber::vm {
namespace {

constexpr int64_t kPieceCost = 1'000'000;  // About 10 microseconds.
constexpr int64_t kMaxPiecesPerThread = 64;
// A loop that may be interrupted is cut finer, into pieces of about 0.2 milliseconds at most.
// Costs are estimates, so a piece may take a hundred times as long.
constexpr int64_t kWatchedPieceCost = 20'000'000;
constexpr int64_t kMaxWatchedPieces = UINT32_MAX / kMaxThreads;
constexpr auto kSpinTime = std::chrono::microseconds(100);
constexpr size_t kWorkerStackBytes = 16 * kTaskStackBytes;
constexpr uint32_t kNoPiece = UINT32_MAX;

// A worker moves between kIdle and kAsleep, and from kOffered through kWorking to kIdle. The
// caller makes the offer, and withdraws it if the work ran out first.
//
// This word orders everything else, on any memory model. The offer releases the job, the ranges and
// the caller's data, and taking it acquires them. Going back to kIdle releases the worker's
// results, and the caller's wait acquires them. The other atomics carry no data, and so are
// relaxed.
enum class State : uint32_t { kIdle, kAsleep, kOffered, kWorking };

struct alignas(uint64_t) Range {
  uint32_t front = 0;
  uint32_t back = 0;
};

struct PieceContext : KernelContext {
  int lane;
};

struct Failure {
  uint32_t piece = kNoPiece;
  int32_t status = kKernelOk;
  KernelContext context = {};
};

// One thread's share. Lane 0 is the caller's.
struct alignas(128) Lane {
  std::atomic<State> state{State::kIdle};
  std::atomic<Range> range{};
  Failure failure;  // The lowest that this thread met.
};

struct Job {
  Task task = nullptr;
  void* closure = nullptr;
  int64_t count = 0;
  uint32_t pieces = 0;
  int threads = 0;
  Watch* watch = nullptr;

  int32_t RunPiece(uint32_t piece, KernelContext& context) const {
    const int64_t size = count / pieces;
    const int64_t spare = count % pieces;
    const auto bound = [&](int64_t i) { return size * i + spare * i / pieces; };
    return task(closure, &context, bound(piece), bound(piece + 1));
  }
};

// Returns whether `done` became true within kSpinTime.
template <typename Predicate>
bool SpinUntil(Predicate done) {
  if (done()) return true;
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int i = 0; i < 64; ++i) {
      if (done()) return true;
      PauseProcessor();
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

void Futex(std::atomic<State>& word, int operation, uint32_t value) {
  syscall(SYS_futex, &word, operation, value, nullptr, nullptr, 0);
}

uint32_t TakePiece(Lane& lane, bool from_front) {
  Range range = lane.range.load(std::memory_order_relaxed);
  while (range.front < range.back) {
    const Range rest =
        from_front ? Range{range.front + 1, range.back} : Range{range.front, range.back - 1};
    if (lane.range.compare_exchange_weak(range, rest, std::memory_order_relaxed)) {
      return from_front ? range.front : rest.back;
    }
  }
  return kNoPiece;
}

class Pool {
 public:
  bool Claim() { return !claimed_.exchange(true, std::memory_order_acquire); }
  void Unclaim() { claimed_.store(false, std::memory_order_release); }

  // The rest is for whoever has the claim.

  // Starts workers until there are `threads`, with the caller. Returns how many there are.
  int Provide(int threads);
  int32_t Run(const Job& job, KernelContext& context);

 private:
  static void* Serve(void* lane);
  void Work(int index);
  void RunPiece(uint32_t piece, int index);
  // Whether the job may go on. Lane 0 asks the watch, and the others learn its answer.
  bool MayGoOn(int index);
  void AfterFork();

  alignas(128) std::atomic<bool> claimed_{false};
  int workers_ = 0;
  alignas(128) Job job_;
  std::atomic<uint32_t> skip_after_{0};  // Some piece that failed; later ones need not run.
  std::atomic<bool> interrupted_{false};
  Lane lanes_[kMaxThreads];
};

// It has no destructor to run, so its threads may outlive `main`.
constinit Pool pool;

int Pool::Provide(int threads) {
  if (workers_ + 1 >= threads) return threads;
  [[maybe_unused]] static const int once =
      pthread_atfork(nullptr, nullptr, [] { pool.AfterFork(); });
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kWorkerStackBytes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  // Signals belong to the embedder's threads. A new thread inherits this one's mask.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread;
  while (workers_ + 1 < threads &&
         pthread_create(&thread, &attributes, Serve, &lanes_[workers_ + 1]) == 0) {
    ++workers_;
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  pthread_attr_destroy(&attributes);
  return workers_ + 1;
}

// The child has none of the workers, and none of the callers that might hold the claim.
void Pool::AfterFork() {
  for (int i = 1; i <= workers_; ++i) lanes_[i].state = State::kIdle;
  workers_ = 0;
  Unclaim();
}

void* Pool::Serve(void* lane) {
  pthread_setname_np(pthread_self(), "limber-worker");
  const int index = static_cast<int>(static_cast<Lane*>(lane) - pool.lanes_);
  std::atomic<State>& state = pool.lanes_[index].state;
  while (true) {
    SpinUntil([&] { return state.load(std::memory_order_relaxed) == State::kOffered; });
    State seen = State::kOffered;
    if (state.compare_exchange_strong(seen, State::kWorking)) {
      pool.Work(index);
      state.store(State::kIdle, std::memory_order_release);
    } else if (state.compare_exchange_strong(seen, State::kAsleep)) {
      Futex(state, FUTEX_WAIT_PRIVATE, static_cast<uint32_t>(State::kAsleep));
    }
  }
}

void Pool::Work(int index) {
  for (int i = 0; i < job_.threads; ++i) {
    Lane& source = lanes_[(index + i) % job_.threads];
    for (uint32_t piece; (piece = TakePiece(source, i == 0)) != kNoPiece;) {
      if (piece >= skip_after_.load(std::memory_order_relaxed)) continue;
      if (!MayGoOn(index)) return;
      RunPiece(piece, index);
    }
  }
}

bool Pool::MayGoOn(int index) {
  if (interrupted_.load(std::memory_order_relaxed)) return false;
  if (index != 0 || job_.watch == nullptr || job_.watch->Check()) return true;
  interrupted_.store(true, std::memory_order_relaxed);
  return false;
}

void Pool::RunPiece(uint32_t piece, int index) {
  Lane& lane = lanes_[index];
  PieceContext context = {SerialContext(), index};
  context.poll = [](KernelContext* own) {
    return pool.MayGoOn(static_cast<PieceContext*>(own)->lane) ? kKernelOk : kInterrupted;
  };
  const int32_t status = job_.RunPiece(piece, context);
  if (status == kKernelOk || piece > lane.failure.piece) return;
  lane.failure = {piece, status, static_cast<const KernelContext&>(context)};
  skip_after_.store(piece, std::memory_order_relaxed);
}

int32_t Pool::Run(const Job& job, KernelContext& context) {
  job_ = job;
  skip_after_.store(kNoPiece, std::memory_order_relaxed);
  interrupted_.store(false, std::memory_order_relaxed);
  for (int i = 0; i < job.threads; ++i) {
    const Range range = {job.pieces * i / job.threads, job.pieces * (i + 1) / job.threads};
    lanes_[i].range.store(range, std::memory_order_relaxed);
    lanes_[i].failure.piece = kNoPiece;
  }
  for (int i = 1; i < job.threads; ++i) {
    std::atomic<State>& state = lanes_[i].state;
    if (state.exchange(State::kOffered) == State::kAsleep) Futex(state, FUTEX_WAKE_PRIVATE, 1);
  }
  Work(0);

  const Failure* lowest = &lanes_[0].failure;
  for (int i = 1; i < job.threads; ++i) {
    std::atomic<State>& state = lanes_[i].state;
    State offered = State::kOffered;
    state.compare_exchange_strong(offered, State::kIdle);
    while (!SpinUntil([&] { return state.load(std::memory_order_acquire) != State::kWorking; })) {
      MayGoOn(0);  // The worker's piece may be long, and it cannot ask the watch itself.
      sched_yield();
    }
    if (lanes_[i].failure.piece < lowest->piece) lowest = &lanes_[i].failure;
  }
  if (interrupted_.load(std::memory_order_relaxed)) return kInterrupted;
  if (lowest->piece == kNoPiece) return kKernelOk;
  context.failed_check = lowest->context.failed_check;
  std::ranges::copy(lowest->context.failed_values, context.failed_values);
  return lowest->status;
}

int32_t RunAlone(const Job& job, KernelContext& context) {
  if (job.pieces == 1) return job.task(job.closure, &context, 0, job.count);
  for (uint32_t piece = 0; piece < job.pieces; ++piece) {
    if (const int32_t status = job.RunPiece(piece, context); status != kKernelOk) return status;
    if (!job.watch->Check()) return kInterrupted;
  }
  return kKernelOk;
}

int32_t Poll(KernelContext* context) {
  Watch* watch = static_cast<PoolContext*>(context)->watch;
  return watch == nullptr || watch->Check() ? kKernelOk : kInterrupted;
}

int32_t ParallelFor(KernelContext* context, Task task, void* closure, int64_t count, int64_t cost) {
  if (count <= 0) return kKernelOk;
  int64_t total = 0;
  if (__builtin_mul_overflow(count, std::max<int64_t>(cost, 1), &total)) total = INT64_MAX;
  const auto& limits = *static_cast<PoolContext*>(context);
  Job job = {task, closure, count, 1, 1, limits.watch};
  if (job.watch != nullptr) {
    job.pieces = std::min({count, total / kWatchedPieceCost + 1, kMaxWatchedPieces});
  }
  const int allowed = limits.thread_limit != nullptr
                          ? limits.thread_limit->load(std::memory_order_relaxed)
                          : kMaxThreads;
  const int64_t useful =
      std::min<int64_t>({limits.threads, allowed, count, total / (kSerialCost / 2)});
  if (useful <= 1 || !pool.Claim()) return RunAlone(job, *context);

  job.threads = pool.Provide(static_cast<int>(useful));
  const int64_t each =
      std::clamp<int64_t>(total / job.threads / kPieceCost, 1, kMaxPiecesPerThread);
  job.pieces = std::max<int64_t>(job.pieces, std::min(count, each * job.threads));
  const int32_t status = pool.Run(job, *context);
  pool.Unclaim();
  return status;
}

}  // namespace

PoolContext::PoolContext(int threads)
    : KernelContext{.parallel_for = ParallelFor, .poll = Poll},
      threads(std::clamp(threads, 1, kMaxThreads)) {}

}  // namespace limber::vm
