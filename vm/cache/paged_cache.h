// The paged KV cache: the keys and values of any number of sequences, in pages of a fixed number of
// tokens. Sequences with a common beginning share its pages, and a shared page is copied before it
// is written.

#ifndef LIMBER_VM_CACHE_PAGED_CACHE_H_
#define LIMBER_VM_CACHE_PAGED_CACHE_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "limber/call_lock.h"
#include "limber/value.h"
#include "vm/format/builtin_names.h"

namespace limber::vm {

using builtin_name::kPageTokens;

struct CacheLayout {
  int64_t layers;
  int64_t heads;
  int64_t head_size;
  DType dtype;
  int64_t context;  // The most tokens that one sequence may have.

  // A page has a slab of keys and then a slab of values for each layer.
  int64_t slabs() const { return 2 * layers; }
  int64_t slab_bytes() const { return heads * head_size * kPageTokens * ByteSize(dtype); }
  int64_t page_bytes() const { return slabs() * slab_bytes(); }
};

// For one thread at a time. A sequence that a method names must exist, unless the method adds it.
class PagedCache final : public Object {
 public:
  // Part of a step: `count` new tokens of a sequence, from position `first` on.
  struct Extension {
    int64_t sequence;
    int64_t first;
    int64_t count;
  };

  // `storage` holds whole pages. A page is first touched when it is first needed.
  PagedCache(const CacheLayout& layout, Value storage);

  // Null unless `value` is one.
  static PagedCache* From(const Value& value);

  const CacheLayout& layout() const { return layout_; }
  CallLock& lock() { return lock_; }
  int64_t page_limit() const { return storage_.byte_size() / layout_.page_bytes(); }
  int64_t used_pages() const { return std::ssize(holders_) - std::ssize(free_); }
  int64_t total_length() const;
  bool empty() const { return sequences_.empty(); }

  bool Has(int64_t sequence) const { return sequences_.contains(sequence); }
  int64_t Length(int64_t sequence) const { return sequences_.at(sequence).length; }
  std::span<const int32_t> Pages(int64_t sequence) const { return sequences_.at(sequence).pages; }

  void Add(int64_t sequence) { sequences_.try_emplace(sequence); }
  // Adds `child`, with the first `length` tokens of `parent`.
  void Fork(int64_t parent, int64_t child, int64_t length);
  // These two are not for a sequence that is in the step.
  void Truncate(int64_t sequence, int64_t length);
  void Remove(int64_t sequence);
  void Clear();

  // Adds tokens to a sequence, and to the step, as its next rows. A sequence joins a step only
  // once. False, with nothing changed, if too few pages are free.
  bool Extend(int64_t sequence, int64_t count);
  std::span<const Extension> step() const { return step_; }
  int64_t step_rows() const;
  // Stores the step's (rows, heads, head size) keys and values for one layer.
  void Write(int64_t layer, const void* keys, const void* values);
  void EndStep() { step_.clear(); }
  // Ends the step, and takes its tokens back.
  void UndoStep();

  // Views of every page's keys and values, as R.nn.paged_attention takes them. Their first axis
  // counts slabs, and has the same size for every layer.
  Value Keys(int64_t layer) const;
  Value Values(int64_t layer) const;
  int64_t SlabOf(int32_t page) const { return page * layout_.slabs(); }
  int64_t visible_slabs() const;

 private:
  struct Sequence {
    std::vector<int32_t> pages;
    int64_t length = 0;
  };

  int32_t TakePage();
  void ReleasePage(int32_t page);
  char* Address(int32_t page) const {
    return static_cast<char*>(storage_.data()) + page * layout_.page_bytes();
  }
  template <typename Element>
  void WriteAs(int64_t layer, const Element* keys, const Element* values);

  CallLock lock_;
  const CacheLayout layout_;
  const Value storage_;
  std::vector<int32_t>
      holders_;  // For each page that has been touched, the sequences that hold it.
  std::vector<int32_t> free_;
  absl::flat_hash_map<int64_t, Sequence> sequences_;
  std::vector<Extension> step_;
};

}  // namespace limber::vm

#endif  // LIMBER_VM_CACHE_PAGED_CACHE_H_
