// Finds the nearest name by edit distance.
#include "limber/suggestions.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace limber {
namespace {

// Swapping two neighbours counts as one edit.
size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<size_t> above = row;
  std::vector<size_t> two_above = row;
  for (size_t i = 0; i < a.size(); ++i) {
    std::swap(two_above, above);
    std::swap(above, row);
    row[0] = i + 1;
    for (size_t j = 0; j < b.size(); ++j) {
      row[j + 1] = std::min({above[j + 1] + 1, row[j] + 1, above[j] + (a[i] != b[j])});
      if (i > 0 && j > 0 && a[i] == b[j - 1] && a[i - 1] == b[j]) {
        row[j + 1] = std::min(row[j + 1], two_above[j - 1] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string Suggestion(std::string_view name, const std::vector<std::string>& candidates) {
  constexpr size_t kLongestName = 100;
  if (name.size() > kLongestName) return "";
  // A shared `R.` makes no two names alike. Ties go to the first in the alphabet.
  const std::string_view last_part = name.substr(name.rfind('.') + 1);
  std::pair<size_t, std::string> best = {(last_part.size() + 1) / 3 + 1, ""};
  for (const std::string& candidate : candidates) {
    const bool is_misplaced = candidate.substr(candidate.rfind('.') + 1) == last_part;
    best = std::min(best, {is_misplaced ? 0 : EditDistance(name, candidate), candidate});
  }
  return best.second.empty() ? "" : "; did you mean " + best.second + "?";
}

}  // namespace limber
