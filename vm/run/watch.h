// Watch: what may end a call early, in a form that is cheap to ask often.
#ifndef LIMBER_VM_RUN_WATCH_H_
#define LIMBER_VM_RUN_WATCH_H_

#include <chrono>

#include "limber/virtual_machine.h"

namespace limber::vm {

// For the calling thread only.
class Watch {
 public:
  static bool IsNeeded(const CallOptions& options) {
    return options.deadline || options.cancellation != nullptr || options.poll != nullptr;
  }

  // Returns whether the call may go on, as Check does.
  bool Start(const CallOptions& options);
  bool Check();
  // Why Check last gave false.
  const absl::Status& reason() const { return reason_; }

 private:
  using Time = std::chrono::steady_clock::time_point;

  bool CheckAt(Time now);

  const Cancellation* cancellation_ = nullptr;
  absl::Status (*poll_)() = nullptr;
  Time deadline_;
  Time next_poll_;
  absl::Status reason_;
};

}  // namespace limber::vm

#endif  // LIMBER_VM_RUN_WATCH_H_
