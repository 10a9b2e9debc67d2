// The arena's slow paths: growing during a call, and resizing between calls.
#include "vm/run/arena.h"

#include <utility>

namespace limber::vm {
namespace {

constexpr int64_t kSmallestChunk = 64 << 10;

}  // namespace

int64_t Arena::PositionOf(const void* address) const {
  for (size_t i = 0; i < chunks_.size() && i <= current_; ++i) {
    const Chunk& chunk = chunks_[i];
    const uintptr_t offset =
        std::bit_cast<uintptr_t>(address) - std::bit_cast<uintptr_t>(chunk.pages.data());
    if (offset < static_cast<uintptr_t>(chunk.pages.size())) {
      return chunk.start + static_cast<int64_t>(offset);
    }
  }
  return -1;
}

int64_t Arena::capacity() const {
  int64_t bytes = 0;
  for (const Chunk& chunk : chunks_) bytes += chunk.pages.size();
  return bytes;
}

bool Arena::Grow(int64_t bytes) {
  if (bytes >= SystemMemoryLimit()) return false;
  const size_t next = chunks_.empty() ? 0 : current_ + 1;
  if (next == chunks_.size() || chunks_[next].pages.size() <= bytes) {
    DropChunksFrom(next);
    // Room for the whole call so far lets this chunk serve alone from the next call on, and a
    // quarter more spares a slowly growing input a new chunk on every call.
    const int64_t ample = std::max({(position_ + bytes) / 4 * 5, wanted_, kSmallestChunk});
    if (!AddChunk(ample) && !AddChunk(bytes + 1)) return false;
  }
  chunks_[next].start = position_;
  Enter(next);
  return true;
}

bool Arena::AddChunk(int64_t bytes) {
  if (bytes > budget_.limit() - budget_.used()) return false;
  Pages pages = Pages::Anonymous(bytes);
  if (pages.data() == nullptr || !budget_.Charge(pages.size())) return false;
  chunks_.push_back({std::move(pages)});
  if (chunks_.size() > 1) calls_left_ = 0;
  return true;
}

void Arena::Enter(size_t index) {
  const Chunk& chunk = chunks_[index];
  current_ = index;
  data_ = chunk.pages.data();
  start_ = chunk.start;
  end_ = start_ + chunk.pages.size();
}

void Arena::DropChunksFrom(size_t index) {
  for (; chunks_.size() > index; chunks_.pop_back()) budget_.Refund(chunks_.back().pages.size());
}

void Arena::Resize() {
  const int64_t peak = std::exchange(peak_, 0);
  calls_left_ = kRecentCalls;
  if (chunks_.empty()) return;
  std::swap(chunks_.front(), chunks_.back());
  const int64_t size = chunks_.front().pages.size();
  if (size > peak && size / 4 <= std::max(peak, kSmallestChunk)) {
    DropChunksFrom(1);
    chunks_.front().start = 0;
    Enter(0);
    return;
  }
  DropChunksFrom(0);
  wanted_ = peak + kAlignment;
  current_ = 0;
  start_ = end_ = 0;
}

}  // namespace limber::vm
