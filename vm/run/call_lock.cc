// A call keeps no list of its locks. It has one flag, which they all point to, and which it sets
// when it ends.
#include "limber/call_lock.h"

#include "vm/run/interpreter.h"

namespace limber {

bool CallLock::TryTake(CallContext& context) {
  auto& has_ended = static_cast<vm::Interpreter&>(context).has_ended_;
  if (has_ended == nullptr) has_ended = std::make_shared<std::atomic<bool>>(false);
  const std::lock_guard lock(mutex_);
  if (holder_has_ended_ == nullptr || *holder_has_ended_) holder_has_ended_ = has_ended;
  return holder_has_ended_ == has_ended;
}

}  // namespace limber
