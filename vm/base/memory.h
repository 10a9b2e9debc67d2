// Where memory comes from: the memory limit, owned storage and whole pages.
#ifndef LIMBER_VM_BASE_MEMORY_H_
#define LIMBER_VM_BASE_MEMORY_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "limber/value.h"
#include "vm/base/spare_blocks.h"

namespace limber::vm {

inline constexpr int64_t kAlignment = 64;

// Smaller storage is not charged: the locked instructions would show in the cost of a call.
inline constexpr int64_t kSmallestCharged = 1024;

constexpr int64_t RoundUp(int64_t size, int64_t unit) { return (size + unit - 1) / unit * unit; }

// The bytes that `shape` elements take, or -1 if a size is negative or the product overflows.
// Zeros count as ones in the overflow test, so that the strides of an empty tensor are safe too.
inline int64_t CheckedByteSize(DType dtype, Dimensions shape) {
  int64_t bytes = ByteSize(dtype);
  int64_t bound = bytes;
  for (const int64_t size : shape) {
    if (size < 0 || __builtin_mul_overflow(bound, size + (size == 0 ? 1 : 0), &bound))
        [[unlikely]] {
      return -1;
    }
    bytes *= size;
  }
  return bytes;
}

// The cgroup's memory limit, or else the machine's memory.
int64_t SystemMemoryLimit();

// Counts one VM's live bytes against its limit. One thread charges; any thread refunds. Storage
// that was charged holds a reference, because results outlive their VM.
class MemoryBudget : public Object {
 public:
  explicit MemoryBudget(int64_t limit) : limit_(limit) {}

  bool Charge(int64_t bytes) {
    if (bytes > limit_ - used()) return false;
    used_.fetch_add(bytes, std::memory_order_relaxed);
    return true;
  }
  void Refund(int64_t bytes) { used_.fetch_sub(bytes, std::memory_order_relaxed); }
  int64_t used() const { return used_.load(std::memory_order_relaxed); }
  int64_t limit() const { return limit_; }
  SpareBlocks& spares() { return spares_; }

 private:
  SpareBlocks spares_;  // Not counted: they were, in the last call, and no more is kept.
  const int64_t limit_;
  std::atomic<int64_t> used_{0};
};

// Says why `bytes` could not be had. `budget` may be null.
absl::Status OutOfMemory(int64_t bytes, const MemoryBudget* budget);

// One allocation: a counted header, then 64-byte aligned data.
struct Allocation {
  const Object* owner = nullptr;  // Null on failure.
  void* data = nullptr;
};

// With no budget, `bytes` is checked against SystemMemoryLimit().
Allocation Allocate(int64_t bytes, MemoryBudget* budget);

// Whether `owner` is an allocation's, and has only one holder. Other owners may share their memory.
bool IsSoleAllocation(const Object* owner);

// A run of pages, unmapped on destruction.
class Pages {
 public:
  // Zeroed and writable; in huge pages when large. Empty on failure.
  static Pages Anonymous(int64_t bytes);
  // A copy-on-write mapping of an open file. Empty on failure.
  static Pages OfFile(int descriptor, int64_t bytes);

  Pages() = default;
  Pages(Pages&& other) noexcept { *this = std::move(other); }
  Pages& operator=(Pages&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Pages();

  char* data() const { return data_; }
  int64_t size() const { return size_; }

 private:
  Pages(char* data, int64_t size) : data_(data), size_(size) {}

  char* data_ = nullptr;
  int64_t size_ = 0;
};

}  // namespace limber::vm

#endif  // LIMBER_VM_BASE_MEMORY_H_
