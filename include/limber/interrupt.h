// Stopping a compilation, a load or a save before its end, as Ctrl-C should.
#ifndef LIMBER_INTERRUPT_H_
#define LIMBER_INTERRUPT_H_

#include <chrono>
#include <functional>

#include "absl/status/status.h"

namespace limber {

// While one is alive, whatever its thread compiles, loads or saves calls `poll` about every 50 ms,
// on that thread. The first error from `poll` ends that work, and all later work in the scope.
// `poll` must not throw. A call of a module's function has CallOptions::poll instead.
//
// Make one on the stack. Where scopes nest, only the innermost is asked.
class InterruptScope {
 public:
  explicit InterruptScope(std::function<absl::Status()> poll);
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope();

  // Whether the calling thread's work may go on. It is cheap enough to ask in an inner loop.
  static absl::Status Check();

 private:
  const std::function<absl::Status()> poll_;
  InterruptScope* const outer_;
  std::chrono::nanoseconds next_poll_{0};
  absl::Status status_;
};

}  // namespace limber

#endif  // LIMBER_INTERRUPT_H_
