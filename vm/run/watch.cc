// Deadlines, cancellation and polling.
#include "vm/run/watch.h"

#include <ctime>

namespace limber::vm {
namespace {

constexpr auto kPollInterval = std::chrono::milliseconds(20);

// The steady clock as of the kernel's last tick, a few milliseconds ago, at a fifth of the cost.
std::chrono::steady_clock::time_point CoarseNow() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::steady_clock::time_point(std::chrono::seconds(now.tv_sec) +
                                               std::chrono::nanoseconds(now.tv_nsec));
}

}  // namespace

bool Watch::Start(const CallOptions& options) {
  cancellation_ = options.cancellation;
  poll_ = options.poll;
  deadline_ = options.deadline.value_or(Time::max());
  // A call whose deadline has only just passed must not start either.
  const Time now = options.deadline ? std::chrono::steady_clock::now() : CoarseNow();
  next_poll_ = poll_ != nullptr ? now + kPollInterval : Time::max();
  return CheckAt(now);
}

bool Watch::Check() { return CheckAt(CoarseNow()); }

bool Watch::CheckAt(Time now) {
  if (cancellation_ != nullptr && cancellation_->cancelled()) [[unlikely]] {
    reason_ = absl::CancelledError("the call was cancelled");
    return false;
  }
  if (now >= deadline_) [[unlikely]] {
    reason_ = absl::DeadlineExceededError("the call passed its deadline");
    return false;
  }
  if (now >= next_poll_) [[unlikely]] {
    reason_ = poll_();
    next_poll_ = CoarseNow() + kPollInterval;
    return reason_.ok();
  }
  return true;
}

}  // namespace limber::vm
