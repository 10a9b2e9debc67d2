// Checks the caller's buffers before a call, and against its result after it.
#include "vm/run/outputs.h"

#include <algorithm>

#include "vm/base/errors.h"

namespace limber::vm {
namespace {

bool Overlaps(const Value& tensor, const Value& other) {
  if (!other.is_tensor()) {
    return std::ranges::any_of(other.items(),
                               [&](const Value& item) { return Overlaps(tensor, item); });
  }
  const auto first = std::bit_cast<uintptr_t>(tensor.data());
  const auto second = std::bit_cast<uintptr_t>(other.data());
  return std::max(first, second) < std::min(first + tensor.byte_size(), second + other.byte_size());
}

// `count` is the number of results so far, and goes on past the last output.
absl::Status Fill(absl::Span<const Value> outputs, const Value& result, Copier copy,
                  size_t& count) {
  if (result.is(Value::Kind::kTuple)) {
    for (const Value& item : result.items())
      LIMBER_RETURN_IF_ERROR(Fill(outputs, item, copy, count));
    return absl::OkStatus();
  }
  const size_t index = count++;
  if (index >= outputs.size()) return absl::OkStatus();
  const Value& output = outputs[index];
  if (!result.is_tensor() || result.dtype() != output.dtype() || result.shape() != output.shape()) {
    return Invalid("output %d is a %s, but its result is a %s", index, Describe(output),
                   Describe(result));
  }
  return result.data() == output.data() ? absl::OkStatus() : copy(output, result);
}

}  // namespace

absl::Status CheckOutputs(absl::Span<const Value> outputs, absl::Span<const Value> arguments) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Value& output = outputs[i];
    if (!output.is_tensor()) return Invalid("output %d is not a tensor: %s", i, Describe(output));
    for (size_t j = 0; j < arguments.size(); ++j) {
      if (Overlaps(output, arguments[j])) return Invalid("output %d overlaps argument %d", i, j);
    }
    for (size_t j = 0; j < i; ++j) {
      if (Overlaps(output, outputs[j])) return Invalid("output %d overlaps output %d", i, j);
    }
  }
  return absl::OkStatus();
}

absl::Status FillOutputs(absl::Span<const Value> outputs, const Value& result, Copier copy) {
  size_t count = 0;
  LIMBER_RETURN_IF_ERROR(Fill(outputs, result, copy, count));
  if (count == outputs.size()) return absl::OkStatus();
  return Invalid("the number of outputs is %d, but that of results is %d", outputs.size(), count);
}

}  // namespace limber::vm
