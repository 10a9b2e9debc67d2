// SmallResults: the memory of a VM's latest small results, which the next call's can reuse once the
// caller has dropped them. That spares a short call the allocator, which is a fifth of its time.
#ifndef LIMBER_VM_RUN_SMALL_RESULTS_H_
#define LIMBER_VM_RUN_SMALL_RESULTS_H_

#include <array>
#include <cstdint>

#include "vm/base/memory.h"

namespace limber::vm {

// It shares each result with its caller, so it can tell when nobody else holds one. For one thread.
class SmallResults {
 public:
  static bool Keeps(int64_t bytes, int64_t result) {
    return bytes < kSmallestCharged && static_cast<uint64_t>(result) < kCount;
  }

  Allocation Take(int64_t bytes, int64_t result) {
    Value& kept = kept_[result];
    if (!kept.has_owner() || kept.shape()[0] < bytes || kept.owner()->is_shared()) [[unlikely]] {
      if (!Renew(kept, bytes)) return {};
    }
    kept.owner()->Retain();
    return {kept.owner(), kept.data()};
  }

 private:
  static constexpr size_t kCount = 4;

  [[gnu::noinline]] static bool Renew(Value& kept, int64_t bytes) {
    const auto [owner, data] = Allocate(bytes, nullptr);
    if (owner != nullptr) kept = Value::Storage(data, bytes, owner);
    return owner != nullptr;
  }

  std::array<Value, kCount> kept_;  // By the result's number.
};

}  // namespace limber::vm

#endif  // LIMBER_VM_RUN_SMALL_RESULTS_H_
