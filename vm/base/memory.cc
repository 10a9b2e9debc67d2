// Allocation of storage and pages, and the limits on both.
#include "vm/base/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <memory>
#include <new>

#include "vm/base/cgroup.h"
#include "vm/base/errors.h"

namespace limber::vm {
namespace {

constexpr int64_t kHugePage = 2 << 20;

char* AlignUp(char* address, int64_t alignment) {
  return address + (-std::bit_cast<uintptr_t>(address) & (alignment - 1));
}

void AdviseHugePages(char* data, int64_t bytes) {
  const int64_t page = getpagesize();
  char* first = AlignUp(data, page);
  madvise(first, (data + bytes - first) / page * page, MADV_HUGEPAGE);
}

class StorageHeader final : public Object {
 public:
  StorageHeader(MemoryBudget* budget, int64_t bytes) : budget_(budget), bytes_(bytes) {
    if (budget_ != nullptr) budget_->Retain();
  }

 private:
  void Destroy() const override {
    MemoryBudget* budget = budget_;
    const int64_t bytes = bytes_;
    void* block = const_cast<StorageHeader*>(this);
    this->~StorageHeader();
    if (budget == nullptr) return ::operator delete(block);
    if (bytes < SpareBlocks::kSmallest) {
      ::operator delete(block);
    } else {
      budget->spares().Keep(block, SpareBlocks::CapacityFor(bytes));
    }
    budget->Refund(bytes);
    budget->Release();
  }

  MemoryBudget* budget_;
  int64_t bytes_;
};

// Aligning by hand keeps to the allocator's fast path.
[[gnu::always_inline]] inline void* NewBlock(int64_t capacity) {
  return ::operator new(sizeof(StorageHeader) + kAlignment + capacity, std::nothrow);
}

[[gnu::always_inline]] inline Allocation InBlock(void* block, int64_t bytes,
                                                 MemoryBudget* charged) {
  if (block == nullptr) return {};
  return {new (block) StorageHeader(charged, bytes),
          AlignUp(static_cast<char*>(block) + sizeof(StorageHeader), kAlignment)};
}

[[gnu::noinline]] Allocation AllocateCharged(int64_t bytes, MemoryBudget* budget) {
  if (bytes > SystemMemoryLimit() || (budget != nullptr && !budget->Charge(bytes))) return {};
  const bool may_be_spare = budget != nullptr && bytes >= SpareBlocks::kSmallest;
  const int64_t capacity = may_be_spare ? SpareBlocks::CapacityFor(bytes) : bytes;
  void* block = may_be_spare ? budget->spares().Take(capacity) : nullptr;
  if (block == nullptr) {
    block = NewBlock(capacity);
    if (block != nullptr && bytes >= 2 * kHugePage)
      AdviseHugePages(static_cast<char*>(block), bytes);
  }
  if (block == nullptr && budget != nullptr) budget->Refund(bytes);
  return InBlock(block, bytes, budget);
}

}  // namespace

int64_t SystemMemoryLimit() {
  static const int64_t limit =
      std::min(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), ReadCgroupLimits().memory_bytes);
  return limit;
}

absl::Status OutOfMemory(int64_t bytes, const MemoryBudget* budget) {
  const int64_t limit = budget != nullptr ? budget->limit() : SystemMemoryLimit();
  const int64_t used = budget != nullptr ? budget->used() : 0;
  if (bytes <= limit - used) return Exhausted("out of memory: the system refused %d bytes", bytes);
  return Exhausted("out of memory: %d bytes, with %d in use, would pass the memory limit of %d",
                   bytes, used, limit);
}

Allocation Allocate(int64_t bytes, MemoryBudget* budget) {
  return bytes < kSmallestCharged ? InBlock(NewBlock(bytes), bytes, nullptr)
                                  : AllocateCharged(bytes, budget);
}

bool IsSoleAllocation(const Object* owner) {
  return dynamic_cast<const StorageHeader*>(owner) != nullptr && !owner->is_shared();
}

Pages Pages::Anonymous(int64_t bytes) {
  const int64_t page = getpagesize();
  const int64_t alignment = bytes >= kHugePage / 2 ? kHugePage : page;
  const int64_t size = RoundUp(bytes, alignment);
  const int64_t slack = alignment - page;
  void* mapping =
      mmap(nullptr, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return {};
  char* start = static_cast<char*>(mapping);
  char* data = AlignUp(start, alignment);
  const int64_t before = data - start;
  if (before > 0) munmap(start, before);
  if (before < slack) munmap(data + size, slack - before);
  if (alignment == kHugePage) AdviseHugePages(data, size);
  return {data, size};
}

Pages Pages::OfFile(int descriptor, int64_t bytes) {
  void* mapping = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE, descriptor, 0);
  if (mapping == MAP_FAILED) return {};
  return {static_cast<char*>(mapping), bytes};
}

Pages::~Pages() {
  if (data_ != nullptr) munmap(data_, size_);
}

}  // namespace limber::vm
