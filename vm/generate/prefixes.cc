// A list is enough: a lookup is once for a request, and each entry ends in a page of its own.

#include "vm/generate/prefixes.h"

#include <algorithm>

namespace limber::vm {

int64_t CommonLength(std::span<const Token> a, std::span<const Token> b) {
  return std::ranges::mismatch(a, b).in1 - a.begin();
}

void Prefixes::Keep(int64_t sequence, std::span<const Token> text) {
  text = text.first(cache_.Length(sequence));
  if (Find(text).length == std::ssize(text)) return cache_.Remove(sequence);
  std::erase_if(entries_, [&](const Entry& entry) {
    const bool is_covered = CommonLength(entry.text, text) == std::ssize(entry.text);
    if (is_covered) cache_.Remove(entry.sequence);
    return is_covered;
  });
  entries_.push_back({sequence, {text.begin(), text.end()}});
}

Prefix Prefixes::Find(std::span<const Token> text) {
  Prefix found;
  auto best = entries_.end();
  for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
    const int64_t length = CommonLength(entry->text, text);
    if (length < std::max<int64_t>(found.length, 1)) continue;
    found = {entry->sequence, length};
    best = entry;
  }
  if (best != entries_.end()) entries_.splice(entries_.end(), entries_, best);
  return found;
}

bool Prefixes::EvictPage() {
  if (entries_.empty()) return false;
  auto& [sequence, text] = entries_.front();
  text.resize((text.size() - 1) / kPageTokens * kPageTokens);
  cache_.Truncate(sequence, std::ssize(text));
  if (!text.empty()) return true;
  cache_.Remove(sequence);
  entries_.pop_front();
  return true;
}

std::vector<int64_t> Prefixes::sequences() const {
  std::vector<int64_t> all;
  for (const Entry& entry : entries_) all.push_back(entry.sequence);
  return all;
}

}  // namespace limber::vm
