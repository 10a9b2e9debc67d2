// The calling thread only waits, because it alone may ask its InterruptScope.

#include "compiler/ir/parallel.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <vector>

#include "compiler/ir/interrupt.h"
#include "vm/base/cgroup.h"

namespace limber::compiler {

void InParallel(size_t count, absl::FunctionRef<void(size_t)> work) {
  std::atomic<size_t> next = 0;
  const auto take_pieces = [&] {
    for (size_t piece = next++; piece < count; piece = next++) work(piece);
  };
  const size_t threads = std::min<size_t>(count, vm::DefaultThreadCount());
  if (threads <= 1) return take_pieces();

  std::atomic<bool> is_interrupted = false;
  std::vector<std::future<void>> workers(threads);
  for (std::future<void>& worker : workers) {
    worker = std::async([&] {
      const InterruptScope scope(
          [&] { return is_interrupted ? absl::CancelledError() : absl::OkStatus(); });
      take_pieces();
    });
  }
  for (const std::future<void>& worker : workers) {
    while (worker.wait_for(std::chrono::milliseconds(20)) == std::future_status::timeout)
      is_interrupted = !InterruptScope::Check().ok();
  }
  StopIfInterrupted();
  for (std::future<void>& worker : workers) worker.get();
}

}  // namespace limber::compiler
