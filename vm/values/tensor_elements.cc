// Public access to a tensor's elements, and their text.
#include <cmath>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "limber/device.h"
#include "limber/elements.h"
#include "vm/base/elements.h"

namespace limber {
namespace {

constexpr int64_t kMostPrintedWhole = 200;

// Runs `access` on the element, or on a copy of it if it lies on a device.
template <typename Access>
auto Reach(const Value& tensor, int64_t index, bool writes, const Access& access) {
  if (tensor.device() == kHost) return access(tensor.data(), index);
  int64_t word = 0;
  const Value copy = Value::Tensor(tensor.dtype(), {}, &word, nullptr);
  const Value element = tensor.View(tensor.dtype(), {}, index * ByteSize(tensor.dtype()));
  if (!writes) CopyElements(copy, element).IgnoreError();
  const absl::Cleanup write = [&] {
    if (writes) CopyElements(element, copy).IgnoreError();
  };
  return access(&word, 0);
}

std::string ElementText(const Value& tensor, int64_t index) {
  if (tensor.is_strings()) return '"' + absl::Utf8SafeCEscape(tensor.strings()[index]) + '"';
  if (IsFloat(tensor.dtype())) {
    const double real = RealAt(tensor, index);
    return std::isnan(real) ? "nan" : absl::StrFormat("%.6g", real);
  }
  const int64_t value = IntegerAt(tensor, index);
  if (tensor.dtype() == DType::kBool) return value != 0 ? "true" : "false";
  return IsUnsigned(tensor.dtype()) ? absl::StrCat(static_cast<uint64_t>(value))
                                    : absl::StrCat(value);
}

// `row` counts over the axes before `axis`.
void AppendRows(const Value& tensor, int axis, int64_t row, std::string& out) {
  if (axis == tensor.rank()) {
    out += ElementText(tensor, row);
    return;
  }
  const int64_t size = tensor.shape()[axis];
  const int inner_axes = tensor.rank() - axis - 1;
  const int64_t edge = inner_axes < 2 ? 3 : 1;
  const bool shortened = tensor.element_count() > kMostPrintedWhole && size > 2 * edge;
  const std::string separator = inner_axes == 0 ? ", " : ",\n" + std::string(axis + 1, ' ');
  out += "[";
  for (int64_t i = 0; i < size; ++i) {
    if (i > 0) out += separator;
    if (shortened && i == edge) {
      out += "..." + separator;
      i = size - edge;
    }
    AppendRows(tensor, axis + 1, row * size + i, out);
  }
  out += "]";
}

}  // namespace

int64_t IntegerAt(const Value& tensor, int64_t index) {
  return Reach(tensor, index, false,
               [&](void* data, int64_t i) { return LoadInteger(tensor.dtype(), data, i); });
}

double RealAt(const Value& tensor, int64_t index) {
  return Reach(tensor, index, false,
               [&](void* data, int64_t i) { return LoadReal(tensor.dtype(), data, i); });
}

void SetInteger(Value& tensor, int64_t index, int64_t value) {
  Reach(tensor, index, true,
        [&](void* data, int64_t i) { StoreInteger(tensor.dtype(), data, i, value); });
}

void SetReal(Value& tensor, int64_t index, double value) {
  Reach(tensor, index, true,
        [&](void* data, int64_t i) { StoreReal(tensor.dtype(), data, i, value); });
}

std::string FormatElements(const Value& tensor) {
  if (tensor.device() != kHost) {
    const absl::StatusOr<Value> copy = MoveTo(kHost, tensor);
    return copy.ok() ? FormatElements(*copy) : std::string(copy.status().message());
  }
  if (tensor.element_count() == 0) return "[]";
  std::string out;
  AppendRows(tensor, 0, 0, out);
  return out;
}

}  // namespace limber
