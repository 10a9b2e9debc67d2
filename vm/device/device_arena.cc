// Hands out, keeps and frees blocks of device memory.
#include "vm/device/device_arena.h"

#include <algorithm>

#include "vm/base/errors.h"

namespace limber::vm {
namespace {

constexpr int64_t kSmallestBlock = 256;

}  // namespace

class DeviceArena::Block final : public Object {
 public:
  Block(DeviceArena& arena, int64_t bytes) : arena_(arena), bytes_(bytes) { arena_.Retain(); }
  ~Block() override {
    if (capacity > 0) arena_.Keep(address, capacity);
    if (arena_.budget_ != nullptr) arena_.budget_->Refund(bytes_);
    arena_.Release();
  }

  DeviceAddress address = 0;
  int64_t capacity = 0;

 private:
  DeviceArena& arena_;
  const int64_t bytes_;
};

DeviceArena::DeviceArena(int device, MemoryBudget* budget) : device_(device), budget_(budget) {
  if (budget_ != nullptr) budget_->Retain();
}

DeviceArena::~DeviceArena() {
  if (budget_ != nullptr) budget_->Release();
}

absl::StatusOr<Value> DeviceArena::Allocate(int64_t bytes) {
  if (budget_ != nullptr && !budget_->Charge(bytes)) return OutOfMemory(bytes, budget_);
  auto block = std::make_unique<Block>(*this, bytes);
  LIMBER_ASSIGN_OR_RETURN(std::tie(block->address, block->capacity),
                          Take(std::max(bytes, kSmallestBlock)));
  void* address = std::bit_cast<void*>(block->address);
  return Value::Storage(address, bytes, block.release()).On(device_);
}

absl::StatusOr<std::pair<DeviceAddress, int64_t>> DeviceArena::Take(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  if (const auto fit = idle_.lower_bound(bytes); fit != idle_.end() && fit->first / 2 <= bytes) {
    const std::pair block(fit->second.address, fit->first);
    idle_.erase(fit);
    idle_bytes_ -= block.second;
    live_bytes_ += block.second;
    return block;
  }
  // A loop whose sizes grow would otherwise leave a block of each.
  FreeIf([&](const Idle&) { return idle_bytes_ / 2 - live_bytes_ > bytes; });
  LIMBER_ASSIGN_OR_RETURN(Device * device, FindDevice(device_));
  absl::StatusOr<DeviceAddress> address = device->Allocate(bytes);
  if (!address.ok() && !idle_.empty()) {
    FreeIf([](const Idle&) { return true; });
    address = device->Allocate(bytes);
  }
  if (!address.ok()) return address.status();
  live_bytes_ += bytes;
  return std::pair(*address, bytes);
}

void DeviceArena::Keep(DeviceAddress address, int64_t capacity) {
  const std::lock_guard lock(mutex_);
  idle_.emplace(capacity, Idle{address, call_});
  idle_bytes_ += capacity;
  live_bytes_ -= capacity;
  if (is_closed_) FreeIf([](const Idle&) { return true; });
}

void DeviceArena::FreeIf(absl::FunctionRef<bool(const Idle&)> is_unwanted) {
  std::erase_if(idle_, [&](const auto& entry) {
    if (!is_unwanted(entry.second)) return false;
    // After a fork the memory is the parent's.
    if (const auto device = FindDevice(device_); device.ok()) (*device)->Free(entry.second.address);
    idle_bytes_ -= entry.first;
    return true;
  });
}

void DeviceArena::EndCall() {
  const std::lock_guard lock(mutex_);
  FreeIf([&](const Idle& block) { return block.call < call_; });
  ++call_;
}

void DeviceArena::Close() {
  {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
    FreeIf([](const Idle&) { return true; });
  }
  Release();
}

int64_t DeviceArena::idle_bytes() const {
  const std::lock_guard lock(mutex_);
  return idle_bytes_;
}

absl::StatusOr<Value> NewDeviceStorage(int device, int64_t bytes, MemoryBudget* budget) {
  auto* arena = new DeviceArena(device, budget);
  absl::StatusOr<Value> storage = arena->Allocate(bytes);
  arena->Close();
  return storage;
}

}  // namespace limber::vm
