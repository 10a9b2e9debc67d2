// The sequences that requests have left in the KV cache, for later prompts to start from.

#ifndef LIMBER_VM_GENERATE_PREFIXES_H_
#define LIMBER_VM_GENERATE_PREFIXES_H_

#include <cstdint>
#include <list>
#include <span>
#include <vector>

#include "limber/engine.h"
#include "vm/cache/paged_cache.h"

namespace limber::vm {

// The first `length` tokens of a sequence in the cache.
struct Prefix {
  int64_t sequence = 0;
  int64_t length = 0;
};

int64_t CommonLength(std::span<const Token> a, std::span<const Token> b);

class Prefixes {
 public:
  explicit Prefixes(PagedCache& cache) : cache_(cache) {}

  // Takes over a sequence, which holds a beginning of `text`.
  void Keep(int64_t sequence, std::span<const Token> text);
  // The longest that `text` starts with.
  Prefix Find(std::span<const Token> text);
  // Drops the last page of the sequence that was used longest ago. False if there is none.
  bool EvictPage();

  std::vector<int64_t> sequences() const;

 private:
  struct Entry {
    int64_t sequence;
    std::vector<Token> text;
  };

  PagedCache& cache_;
  std::list<Entry> entries_;  // The one that was used last comes last.
};

}  // namespace limber::vm

#endif  // LIMBER_VM_GENERATE_PREFIXES_H_
