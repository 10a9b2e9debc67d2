// Selection: some elements of a tensor, as NumPy's basic indexing picks them.
#ifndef LIMBER_VM_EXPRESSION_SELECTION_H_
#define LIMBER_VM_EXPRESSION_SELECTION_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "limber/value.h"

namespace limber::vm {

struct Index {
  enum class Kind : uint8_t { kPosition, kSlice, kEllipsis };

  Kind kind = Kind::kPosition;
  std::optional<int64_t> start = std::nullopt;  // Also the position.
  std::optional<int64_t> stop = std::nullopt;
  std::optional<int64_t> step = std::nullopt;
};

// `position` counted from the end if it is negative.
absl::StatusOr<int64_t> CheckPosition(int64_t position, int64_t size);

class Selection {
 public:
  explicit Selection(Value tensor);

  const Value& tensor() const { return tensor_; }

  absl::Status Narrow(const std::vector<Index>& indices);

  // A copy on the host, unless that is where the tensor lies and all of it is selected.
  absl::StatusOr<Value> Read() const;
  // `value` is a scalar, or a tensor of the selection's shape.
  absl::Status Write(const Value& value);

 private:
  // Gives each element's number in the selection and in the tensor.
  void ForEach(absl::FunctionRef<void(int64_t, int64_t)> visit) const;

  Value tensor_;
  bool is_whole_ = true;
  int64_t first_ = 0;
  std::vector<int64_t> shape_;
  std::vector<int64_t> strides_;
};

// An element as a bool, an int or a float.
Value ElementAt(const Value& tensor, int64_t index);

}  // namespace limber::vm

#endif  // LIMBER_VM_EXPRESSION_SELECTION_H_
