// Equal scores keep their order, and NaN comes last.
#include "tools/server/protocol/classification.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tools/common/exact_number.h"
#include "tools/server/protocol/errors.h"

namespace limber::server {

Value Classify(const Value& scores, int64_t count, bool has_rows,
               std::span<const std::string> labels) {
  const int64_t rows = has_rows ? scores.shape()[0] : 1;
  const int64_t classes = scores.element_count() / std::max<int64_t>(rows, 1);
  count = std::min(count, classes);
  std::vector<int64_t> order(classes);
  std::vector<std::string> best;
  for (int64_t first = 0; first < scores.element_count(); first += classes) {
    std::iota(order.begin(), order.end(), 0);
    std::ranges::partial_sort(order, order.begin() + count, {}, [&](int64_t index) {
      const long double score = tools::ExactNumberAt(scores, first + index);
      return std::tuple(std::isnan(score), std::isnan(score) ? 0 : -score, index);
    });
    for (const int64_t index : std::span(order).first(count)) {
      const std::string score = absl::StrFormat("%.*f", IsFloat(scores.dtype()) ? 6 : 0,
                                                tools::ExactNumberAt(scores, first + index));
      best.push_back(
          absl::StrCat(score, ":", index, index < std::ssize(labels) ? ":" + labels[index] : ""));
    }
  }
  return OrRefuse(
      Value::NewStrings(has_rows ? std::vector{rows, count} : std::vector{count}, std::move(best)));
}

}  // namespace limber::server
