// Arena: a stack of memory for one VM's frames and temporaries.
#ifndef LIMBER_VM_RUN_ARENA_H_
#define LIMBER_VM_RUN_ARENA_H_

#include <algorithm>
#include <cstdint>
#include <vector>

#include "vm/base/memory.h"

namespace limber::vm {

// It grows by adding chunks, so live memory never moves. Between calls it is one chunk, whose size
// follows the largest recent call. Positions count the bytes in use, across chunks.
class Arena {
 public:
  // The arena shrinks after this many calls in a row have used under a quarter of it.
  static constexpr int kRecentCalls = 64;

  explicit Arena(MemoryBudget& budget) : budget_(budget) {}
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena() {
    DropChunksFrom(0);
    budget_.spares().Clear();
  }

  // 64-byte aligned and uninitialised. Null if the budget or the system refuses.
  char* Allocate(int64_t bytes) {
    if (bytes >= end_ - position_ && !Grow(bytes)) [[unlikely]] {
      return nullptr;
    }
    char* block = data_ + (position_ - start_);
    position_ += (bytes + kAlignment - 1) & -kAlignment;
    peak_ = std::max(peak_, position_);
    return block;
  }

  int64_t position() const { return position_; }

  // Frees everything allocated since position() was `position`.
  void Rewind(int64_t position) {
    position_ = position;
    while (position < start_) [[unlikely]] {
      Enter(current_ - 1);
    }
  }

  // Negative if `address` is not in the arena.
  int64_t PositionOf(const void* address) const;
  // Whether `address` was allocated since position() was `position`.
  bool Holds(const void* address, int64_t position) const {
    return PositionOf(address) >= position;
  }

  // Call with nothing allocated.
  void EndCall() {
    budget_.spares().EndCall();
    if (--calls_left_ <= 0) [[unlikely]] {
      Resize();
    }
  }

  int64_t capacity() const;

 private:
  struct Chunk {
    Pages pages;
    int64_t start = 0;  // The position of its first byte.
  };

  bool Grow(int64_t bytes);
  bool AddChunk(int64_t bytes);
  void Enter(size_t index);
  void DropChunksFrom(size_t index);
  void Resize();

  // The current chunk's memory, and the positions that it spans.
  char* data_ = nullptr;
  int64_t start_ = 0;
  int64_t end_ = 0;

  int64_t position_ = 0;
  int64_t peak_ = 0;               // Since the last resizing.
  int64_t wanted_ = 0;             // What recent calls needed, for when there is no chunk.
  int calls_left_ = kRecentCalls;  // Until the next. A second chunk ends the wait.
  size_t current_ = 0;
  std::vector<Chunk> chunks_;
  MemoryBudget& budget_;
};

}  // namespace limber::vm

#endif  // LIMBER_VM_RUN_ARENA_H_
