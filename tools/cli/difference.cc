// Where just one side is finite, the error is infinite.
#include "tools/cli/difference.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "limber/elements.h"
#include "tools/common/exact_number.h"
#include "tools/common/failure.h"

namespace limber::tools::cli {
namespace {

std::string IndexText(Dimensions shape, int64_t element) {
  std::vector<int64_t> index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; element /= shape[axis])
    index[axis] = element % shape[axis];
  return "[" + absl::StrJoin(index, ", ") + "]";
}

double ErrorAt(const Value& actual, const Value& expected, int64_t index) {
  if (actual.is_strings())
    return actual.strings()[index] == expected.strings()[index] ? 0 : INFINITY;
  const long double first = ExactNumberAt(actual, index);
  const long double second = ExactNumberAt(expected, index);
  if (first == second || (std::isnan(first) && std::isnan(second))) return 0;
  return std::isfinite(first) && std::isfinite(second)
             ? static_cast<double>(std::abs(first - second))
             : INFINITY;
}

double Magnitude(const Value& array, int64_t index) {
  const double value = array.is_strings() ? 0 : RealAt(array, index);
  return std::isfinite(value) ? std::abs(value) : 0;
}

}  // namespace

Difference Measure(const Value& actual, const Value& expected, const Tolerance& tolerance) {
  if (actual.shape() != expected.shape() || actual.kind() != expected.kind())
    return {INFINITY, INFINITY,
            absl::StrFormat("it is a %s, against a %s", Describe(actual), Describe(expected))};
  const int64_t count = actual.element_count();
  long double squares = 0;
  for (int64_t i = 0; i < count; ++i) {
    const long double magnitude = Magnitude(expected, i);
    squares += magnitude * magnitude;
  }
  const double floor =
      tolerance.follows_scale ? static_cast<double>(std::sqrt(squares / count)) : 0;

  Difference difference;
  long double error_squares = 0;
  int64_t failures = 0;
  int64_t worst = 0;
  double worst_error = 0;
  // Integers are mostly indices and labels, where any difference is a different answer.
  const bool is_exact =
      !IsFloat(actual.dtype()) && !IsFloat(expected.dtype()) && !tolerance.follows_scale;
  for (int64_t i = 0; i < count; ++i) {
    const double error = ErrorAt(actual, expected, i);
    if (error == 0) continue;
    error_squares += static_cast<long double>(error) * error;
    difference.largest = std::max(difference.largest, error);
    const double scale = is_exact ? 0 : std::max(Magnitude(expected, i), floor);
    if (error <= tolerance.absolute + tolerance.relative * scale) continue;
    ++failures;
    if (error > worst_error) std::tie(worst, worst_error) = std::pair(i, error);
  }
  if (error_squares > 0)
    difference.relative = static_cast<double>(std::sqrt(error_squares / squares));
  if (failures == 0) return difference;
  const auto element = [&](const Value& array) { return FormatElements(array.Part({}, worst)); };
  difference.complaint = absl::StrFormat(
      "%d of %d elements are beyond the tolerance, and %s is %s against %s", failures, count,
      IndexText(actual.shape(), worst), element(actual), element(expected));
  return difference;
}

Value Converted(const Value& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  Value converted = OrFail(Value::NewTensor(dtype, tensor.shape()));
  for (int64_t i = 0, count = tensor.element_count(); i < count; ++i) {
    IsFloat(tensor.dtype()) || IsFloat(dtype) ? SetReal(converted, i, RealAt(tensor, i))
                                              : SetInteger(converted, i, IntegerAt(tensor, i));
  }
  return converted;
}

}  // namespace limber::tools::cli
