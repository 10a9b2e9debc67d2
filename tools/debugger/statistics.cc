// The `stats` command. NaNs and infinities are counted, and left out of everything else.
#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "limber/elements.h"
#include "tools/debugger/commands.h"

namespace limber::debugger {
namespace {

constexpr int kBins = 8;
constexpr int64_t kLongestBar = 40;

// Wider than any element, so that no sum or difference overflows.
using Wide = long double;

void VisitFinite(const Value& tensor, auto visit) {
  for (int64_t i = 0, count = tensor.element_count(); i < count; ++i) {
    if (const double value = RealAt(tensor, i); std::isfinite(value)) visit(Wide{value});
  }
}

void ShowHistogram(const Value& tensor, Wide lowest, Wide highest) {
  const Wide width = (highest - lowest) / kBins;
  std::array<int64_t, kBins> counts = {};
  VisitFinite(tensor, [&](Wide value) {
    ++counts[std::min(static_cast<int>((value - lowest) / width), kBins - 1)];
  });
  const int64_t fullest = std::ranges::max(counts);
  const auto edge = [&](int bin) {
    return absl::StrFormat("%.3g", static_cast<double>(lowest + bin * width));
  };
  tools::Rows rows;
  for (int bin = 0; bin < kBins; ++bin) {
    const std::string bar((counts[bin] * kLongestBar + fullest - 1) / fullest, '#');
    rows.push_back({edge(bin), "to", edge(bin + 1), absl::StrCat(counts[bin]), bar});
  }
  Print(tools::TableText(rows, "rlrrl"));
}

}  // namespace

void Statistics(Shell& shell, const std::string& argument) {
  const Value tensor = OrFail(shell.debugger.Evaluate(argument, shell.frame));
  if (!tensor.is_tensor()) Fail("stats needs a tensor, not %s", Describe(tensor));
  int64_t nans = 0;
  for (int64_t i = 0, count = tensor.element_count(); i < count; ++i)
    nans += std::isnan(RealAt(tensor, i)) ? 1 : 0;
  int64_t finite = 0;
  Wide sum = 0;
  Wide lowest = INFINITY;
  Wide highest = -INFINITY;
  VisitFinite(tensor, [&](Wide value) {
    ++finite;
    sum += value;
    lowest = std::min(lowest, value);
    highest = std::max(highest, value);
  });
  Print(absl::StrFormat("%s: %d finite, %d NaN, %d infinite\n", Describe(tensor), finite, nans,
                        tensor.element_count() - finite - nans));
  if (finite == 0) return;
  const Wide mean = sum / finite;
  Wide squares = 0;
  VisitFinite(tensor, [&](Wide value) { squares += (value - mean) * (value - mean); });
  Print(absl::StrFormat("min %.6g, max %.6g, mean %.6g, standard deviation %.6g\n", lowest, highest,
                        mean, std::sqrt(squares / finite)));
  if (lowest < highest) ShowHistogram(tensor, lowest, highest);
}

}  // namespace limber::debugger
