// Each thread's innermost InterruptScope, and how often it is polled.
#include "limber/interrupt.h"

#include <ctime>
#include <utility>

namespace limber {
namespace {

constexpr std::chrono::milliseconds kPollInterval{50};

thread_local InterruptScope* innermost = nullptr;

std::chrono::nanoseconds CoarseNow() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

}  // namespace

InterruptScope::InterruptScope(std::function<absl::Status()> poll)
    : poll_(std::move(poll)), outer_(std::exchange(innermost, this)) {}

InterruptScope::~InterruptScope() { innermost = outer_; }

absl::Status InterruptScope::Check() {
  InterruptScope* scope = innermost;
  if (scope == nullptr) return absl::OkStatus();
  if (scope->status_.ok() && CoarseNow() >= scope->next_poll_) {
    scope->status_ = scope->poll_();
    scope->next_poll_ = CoarseNow() + kPollInterval;
  }
  return scope->status_;
}

}  // namespace limber
