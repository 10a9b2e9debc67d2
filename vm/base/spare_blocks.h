// SpareBlocks: the memory of dropped results, kept for the next call's.
//
// The system allocator gives large blocks back to the kernel, and faulting their pages in again can
// take longer than the call that fills them.
#ifndef LIMBER_VM_BASE_SPARE_BLOCKS_H_
#define LIMBER_VM_BASE_SPARE_BLOCKS_H_

#include <atomic>
#include <bit>
#include <cstdint>
#include <new>
#include <utility>

namespace limber::vm {

// It holds no more than the last call took. Any thread may call Keep; the rest is for the VM's.
class SpareBlocks {
 public:
  static constexpr int64_t kSmallest = 32 << 10;

  // Rounded up by at most an eighth, so that a block also serves a result that has grown a little.
  static int64_t CapacityFor(int64_t bytes) {
    const auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)) / 8);
    return (bytes + step - 1) / step * step;
  }

  SpareBlocks() = default;
  SpareBlocks(const SpareBlocks&) = delete;
  SpareBlocks& operator=(const SpareBlocks&) = delete;
  ~SpareBlocks() { Clear(); }

  // A block of `capacity`, or null. Then as much is freed as the caller is about to allocate.
  void* Take(int64_t capacity) {
    taken_ += capacity;
    Collect();
    for (Block** link = &blocks_; *link != nullptr; link = &(*link)->next) {
      if ((*link)->capacity == capacity) return Unlink(*link);
    }
    while (blocks_ != nullptr && capacity > 0) {
      capacity -= blocks_->capacity;
      ::operator delete(Unlink(blocks_));
    }
    return nullptr;
  }

  // Takes over a block from `operator new`.
  void Keep(void* memory, int64_t capacity) {
    if (held_.fetch_add(capacity) + capacity > limit_.load()) {
      held_.fetch_sub(capacity);
      return ::operator delete(memory);
    }
    auto* block = new (memory) Block{returned_.load(), capacity};
    while (!returned_.compare_exchange_weak(block->next, block)) {
    }
  }

  // What the call has not taken is freed.
  void EndCall() {
    if ((taken_ | limit_.load(std::memory_order_relaxed)) != 0) [[unlikely]] {
      Clear(std::exchange(taken_, 0));
    }
  }

  [[gnu::noinline]] void Clear(int64_t next_limit = 0) {
    limit_.store(next_limit);
    Collect();
    while (blocks_ != nullptr) ::operator delete(Unlink(blocks_));
  }

  int64_t held() const { return held_.load(); }

 private:
  struct Block {
    Block* next;
    int64_t capacity;
  };

  void Collect() {
    for (Block* block = returned_.exchange(nullptr); block != nullptr;) {
      Block* next = std::exchange(block->next, blocks_);
      blocks_ = std::exchange(block, next);
    }
  }

  Block* Unlink(Block*& link) {
    held_.fetch_sub(link->capacity);
    return std::exchange(link, link->next);
  }

  std::atomic<Block*> returned_{nullptr};
  std::atomic<int64_t> held_{0};
  std::atomic<int64_t> limit_{0};
  int64_t taken_ = 0;
  Block* blocks_ = nullptr;
};

}  // namespace limber::vm

#endif  // LIMBER_VM_BASE_SPARE_BLOCKS_H_
