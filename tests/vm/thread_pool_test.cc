// The pool runs every iteration once, reports the lowest failure, and survives sharing and fork.
#include "vm/run/thread_pool.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "vm/run/watch.h"

namespace limber::vm {
namespace {

using Body = std::function<int32_t(KernelContext* context, int64_t index)>;

int32_t For(KernelContext& context, int64_t count, int64_t cost, Body body) {
  const Task task = [](void* closure, KernelContext* own, int64_t begin, int64_t end) {
    int32_t status = kKernelOk;
    for (int64_t i = begin; i < end && status == kKernelOk; ++i) {
      status = (*static_cast<Body*>(closure))(own, i);
    }
    return status;
  };
  return context.parallel_for(&context, task, &body, count, cost);
}

bool VisitsEachOnce(int threads, int64_t count, int64_t cost) {
  PoolContext context(threads);
  std::vector<int> visits(count);
  For(context, count, cost, [&](KernelContext*, int64_t i) { return ++visits[i], kKernelOk; });
  return std::ranges::count(visits, 1) == count;
}

// Returns only if two threads are inside the loop at once.
void Rendezvous() {
  PoolContext context(2);
  std::atomic<int> arrived = 0;
  For(context, 2, kSerialCost, [&](KernelContext*, int64_t) {
    for (++arrived; arrived < 2;) std::this_thread::yield();
    return kKernelOk;
  });
}

TEST(ThreadPoolTest, RunsEveryIterationOnce) {
  for (const int threads : {1, 2, 3, 7}) {
    for (const int64_t count : {0, 1, 2, 5, 64, 1001}) {
      for (const int64_t cost : {int64_t{0}, int64_t{5000}, kSerialCost, INT64_MAX}) {
        EXPECT_TRUE(VisitsEachOnce(threads, count, cost)) << threads << " " << count << " " << cost;
      }
    }
  }
}

TEST(ThreadPoolTest, TheLowestFailureWins) {
  for (int64_t first = 0; first < 200; first += 7) {
    PoolContext context(4);
    const int32_t status = For(context, 200, kSerialCost, [&](KernelContext* own, int64_t i) {
      if (i < first) return std::this_thread::yield(), kKernelOk;
      *own = {i, {2 * i, 3 * i}, own->parallel_for};
      return kCheckFailed;
    });
    EXPECT_EQ(status, kCheckFailed);
    EXPECT_EQ(context.failed_check, first);
    EXPECT_EQ(context.failed_values[1], 3 * first);
  }
}

TEST(ThreadPoolTest, ACallerThatWaitsInterruptsItsWorker) {
  Cancellation cancellation;
  Watch watch;
  ASSERT_TRUE(watch.Start({.cancellation = &cancellation}));
  PoolContext context(2);
  context.watch = &watch;
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<int> arrived = 0;
  const int32_t status = For(context, 2, kSerialCost, [&](KernelContext* own, int64_t) {
    for (++arrived; arrived < 2;) std::this_thread::yield();
    if (std::this_thread::get_id() == caller) return kKernelOk;
    cancellation.Cancel();
    while (own->poll(own) == kKernelOk) std::this_thread::yield();
    return kInterrupted;
  });
  EXPECT_EQ(status, kInterrupted);
}

TEST(ThreadPoolTest, LoopsNest) {
  PoolContext context(3);
  std::atomic<int> total = 0;
  For(context, 6, kSerialCost, [&](KernelContext* own, int64_t) {
    return For(*own, 5, kSerialCost, [&](KernelContext*, int64_t) { return ++total, kKernelOk; });
  });
  EXPECT_EQ(total, 30);
}

TEST(ThreadPoolTest, CallersShareThePool) {
  std::vector<std::jthread> callers;
  for (int i = 0; i < 3; ++i) {
    callers.emplace_back([] {
      for (int turn = 0; turn < 200; ++turn) ASSERT_TRUE(VisitsEachOnce(3, 50, kSerialCost));
    });
  }
}

TEST(ThreadPoolTest, WorkersWakeAndRestartAfterFork) {
  Rendezvous();
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  Rendezvous();
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    Rendezvous();
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace limber::vm
