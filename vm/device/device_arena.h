// DeviceArena: one VM's device memory. A block that is dropped waits here for the next request of
// about its size, so a warm call asks the driver for nothing.
#ifndef LIMBER_VM_DEVICE_DEVICE_ARENA_H_
#define LIMBER_VM_DEVICE_DEVICE_ARENA_H_

#include <cstdint>
#include <map>
#include <mutex>

#include "vm/base/memory.h"
#include "vm/device/device.h"

namespace limber::vm {

// One thread allocates, and any may drop a block. Blocks keep the arena alive.
class DeviceArena final : public Object {
 public:
  // Live blocks are charged to `budget`, which may be null.
  DeviceArena(int device, MemoryBudget* budget);

  // Owned and uninitialised storage.
  absl::StatusOr<Value> Allocate(int64_t bytes);

  // Frees the blocks that have been idle for a whole call.
  void EndCall();
  // Keeps no more blocks, and drops the maker's reference.
  void Close();

  int64_t idle_bytes() const;

 private:
  class Block;
  struct Idle {
    DeviceAddress address;
    int64_t call;  // In which it was dropped.
  };

  ~DeviceArena() override;
  absl::StatusOr<std::pair<DeviceAddress, int64_t>> Take(int64_t bytes);
  void Keep(DeviceAddress address, int64_t capacity);
  // Frees idle blocks, the smallest first, for which `is_unwanted` holds.
  void FreeIf(absl::FunctionRef<bool(const Idle&)> is_unwanted);

  const int device_;
  MemoryBudget* const budget_;
  mutable std::mutex mutex_;           // For all below.
  std::multimap<int64_t, Idle> idle_;  // By capacity.
  int64_t idle_bytes_ = 0;
  int64_t live_bytes_ = 0;
  int64_t call_ = 0;
  bool is_closed_ = false;
};

// Storage that belongs to no VM's arena.
absl::StatusOr<Value> NewDeviceStorage(int device, int64_t bytes, MemoryBudget* budget);

}  // namespace limber::vm

#endif  // LIMBER_VM_DEVICE_DEVICE_ARENA_H_
