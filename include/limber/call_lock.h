// Keeps an object that builtins change, such as a KV cache, to one call at a time.
#ifndef LIMBER_CALL_LOCK_H_
#define LIMBER_CALL_LOCK_H_

#include <atomic>
#include <memory>
#include <mutex>

#include "limber/builtin.h"

namespace limber {

// A call that takes the lock holds it until that call ends, in whatever way. The next holder sees
// all that the last one wrote. Thread safe, and may be destroyed while it is held.
class CallLock {
 public:
  // Never waits: gives false if another call holds the lock.
  bool TryTake(CallContext& context);

 private:
  std::mutex mutex_;
  std::shared_ptr<const std::atomic<bool>> holder_has_ended_;  // Its address names the holder.
};

}  // namespace limber

#endif  // LIMBER_CALL_LOCK_H_
