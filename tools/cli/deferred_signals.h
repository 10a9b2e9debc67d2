// Ctrl-C ends a command at once, except while that would leave the draft of a file behind.
#ifndef LIMBER_TOOLS_CLI_DEFERRED_SIGNALS_H_
#define LIMBER_TOOLS_CLI_DEFERRED_SIGNALS_H_

#include <atomic>
#include <csignal>
#include <utility>
#include <vector>

#include "limber/interrupt.h"

namespace limber::tools::cli {

// While one is alive, a signal to stop only interrupts Limber's work, which deletes its drafts. The
// destructor then raises that signal again. A second signal of the same kind is not deferred.
class DeferredSignals {
 public:
  DeferredSignals() {
    struct sigaction defer = {};
    defer.sa_handler = [](int number) { caught_ = number; };
    defer.sa_flags = SA_RESETHAND | SA_RESTART;
    for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
      struct sigaction action = {};
      sigaction(number, nullptr, &action);
      if (action.sa_handler == SIG_IGN) continue;
      replaced_.emplace_back(number, action);
      sigaction(number, &defer, nullptr);
    }
  }

  ~DeferredSignals() {
    for (const auto& [number, action] : replaced_) sigaction(number, &action, nullptr);
    if (const int number = caught_.exchange(0)) std::raise(number);
  }

 private:
  static inline std::atomic<int> caught_ = 0;

  std::vector<std::pair<int, struct sigaction>> replaced_;
  const InterruptScope scope_{
      [] { return caught_ == 0 ? absl::OkStatus() : absl::CancelledError("interrupted"); }};
};

}  // namespace limber::tools::cli

#endif  // LIMBER_TOOLS_CLI_DEFERRED_SIGNALS_H_
