// Counts the holders of pages, and copies rows into them.

#include "vm/cache/paged_cache.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "vm/base/memory.h"

namespace limber::vm {
namespace {

int64_t PagesFor(int64_t tokens) { return RoundUp(tokens, kPageTokens) / kPageTokens; }

}  // namespace

PagedCache::PagedCache(const CacheLayout& layout, Value storage)
    : layout_(layout), storage_(std::move(storage)) {}

PagedCache* PagedCache::From(const Value& value) {
  return value.is(Value::Kind::kObject) ? dynamic_cast<PagedCache*>(value.object()) : nullptr;
}

int64_t PagedCache::total_length() const {
  int64_t total = 0;
  for (const auto& [id, sequence] : sequences_) total += sequence.length;
  return total;
}

void PagedCache::Fork(int64_t parent, int64_t child, int64_t length) {
  const std::span<const int32_t> shared = Pages(parent).first(PagesFor(length));
  Sequence copy = {{shared.begin(), shared.end()}, length};
  for (const int32_t page : shared) ++holders_[page];
  sequences_.emplace(child, std::move(copy));
}

void PagedCache::Truncate(int64_t sequence, int64_t length) {
  Sequence& cut = sequences_.at(sequence);
  cut.length = length;
  for (; std::ssize(cut.pages) > PagesFor(length); cut.pages.pop_back())
    ReleasePage(cut.pages.back());
}

void PagedCache::Remove(int64_t sequence) {
  Truncate(sequence, 0);
  sequences_.erase(sequence);
}

void PagedCache::Clear() {
  EndStep();
  for (const auto& [id, sequence] : sequences_) Truncate(id, 0);
  sequences_.clear();
}

bool PagedCache::Extend(int64_t sequence, int64_t count) {
  Sequence& grown = sequences_.at(sequence);
  const bool copies =
      count > 0 && grown.length % kPageTokens != 0 && holders_[grown.pages.back()] > 1;
  const int64_t pages = PagesFor(grown.length + count);
  if (pages - std::ssize(grown.pages) + copies > page_limit() - used_pages()) return false;
  if (copies) {
    const int32_t shared = std::exchange(grown.pages.back(), TakePage());
    std::memcpy(Address(grown.pages.back()), Address(shared), layout_.page_bytes());
    ReleasePage(shared);
  }
  while (std::ssize(grown.pages) < pages) grown.pages.push_back(TakePage());
  step_.push_back({sequence, grown.length, count});
  grown.length += count;
  return true;
}

int64_t PagedCache::step_rows() const {
  int64_t rows = 0;
  for (const Extension& extension : step_) rows += extension.count;
  return rows;
}

template <typename Element>
void PagedCache::WriteAs(int64_t layer, const Element* keys, const Element* values) {
  const int64_t size = layout_.head_size;
  const int64_t slab = layout_.slab_bytes() / sizeof(Element);
  for (const auto& [sequence, first, count] : step_) {
    const std::span<const int32_t> pages = Pages(sequence);
    for (int64_t position = first; position < first + count; ++position) {
      Element* head =
          reinterpret_cast<Element*>(Address(pages[position / kPageTokens])) + 2 * layer * slab;
      const int64_t place = position % kPageTokens;
      for (int64_t i = 0; i < layout_.heads;
           ++i, head += size * kPageTokens, keys += size, values += size) {
        for (int64_t depth = 0; depth < size; ++depth)
          head[depth * kPageTokens + place] = keys[depth];
        std::copy_n(values, size, head + slab + place * size);
      }
    }
  }
}

void PagedCache::Write(int64_t layer, const void* keys, const void* values) {
  if (ByteSize(layout_.dtype) == sizeof(uint16_t)) {
    WriteAs(layer, static_cast<const uint16_t*>(keys), static_cast<const uint16_t*>(values));
  } else {
    WriteAs(layer, static_cast<const uint32_t*>(keys), static_cast<const uint32_t*>(values));
  }
}

void PagedCache::UndoStep() {
  for (const Extension& extension : std::exchange(step_, {}))
    Truncate(extension.sequence, extension.first);
}

int64_t PagedCache::visible_slabs() const {
  return holders_.empty() ? 0 : SlabOf(static_cast<int32_t>(holders_.size() - 1)) + 1;
}

Value PagedCache::Keys(int64_t layer) const {
  return storage_.View(layout_.dtype,
                       {visible_slabs(), layout_.heads, layout_.head_size, kPageTokens},
                       2 * layer * layout_.slab_bytes());
}

Value PagedCache::Values(int64_t layer) const {
  return storage_.View(layout_.dtype,
                       {visible_slabs(), layout_.heads, kPageTokens, layout_.head_size},
                       (2 * layer + 1) * layout_.slab_bytes());
}

int32_t PagedCache::TakePage() {
  if (free_.empty()) {
    free_.push_back(static_cast<int32_t>(holders_.size()));
    holders_.push_back(0);
    std::memset(Address(free_.back()), 0, layout_.page_bytes());
  }
  const int32_t page = free_.back();
  free_.pop_back();
  holders_[page] = 1;
  return page;
}

void PagedCache::ReleasePage(int32_t page) {
  if (--holders_[page] == 0) free_.push_back(page);
}

}  // namespace limber::vm
