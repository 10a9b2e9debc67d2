// A search of the whole text costs far less than attention over it, so there is no index.

#include "vm/generate/drafts.h"

#include <algorithm>

namespace limber::vm {
namespace {

// A match must be longer than this, and each further token of it earns one guess.
constexpr int64_t kChanceMatch = 3;

}  // namespace

std::vector<Token> Draft(std::span<const Token> text, int64_t most) {
  const int64_t size = std::ssize(text);
  int64_t longest = kChanceMatch;
  int64_t after = 0;
  for (int64_t end = size - 1; end > longest && longest < kChanceMatch + most; --end) {
    int64_t length = 0;
    while (length < std::min(end, kChanceMatch + most) &&
           text[end - 1 - length] == text[size - 1 - length])
      ++length;
    if (length <= longest) continue;
    longest = length;
    after = end;
  }
  std::vector<Token> draft;
  for (int64_t i = 0; i < longest - kChanceMatch; ++i)
    draft.push_back(text[after + i % (size - after)]);
  return draft;
}

}  // namespace limber::vm
