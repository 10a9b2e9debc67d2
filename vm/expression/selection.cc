// A selection is a start and a stride for each axis, so indexing it again costs nothing.
#include "vm/expression/selection.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "limber/device.h"
#include "limber/elements.h"
#include "vm/base/errors.h"

namespace limber::vm {
namespace {

struct Range {
  int64_t start;
  int64_t count;
  int64_t step;
};

Range Clamp(const Index& slice, int64_t size) {
  const int64_t step = std::clamp(slice.step.value_or(1), -size - 1, size + 1);
  const int64_t lowest = step > 0 ? 0 : -1;
  const int64_t highest = lowest + size;
  const auto bound = [&](std::optional<int64_t> given, int64_t fallback) {
    return given ? std::clamp(*given < 0 ? *given + size : *given, lowest, highest) : fallback;
  };
  const int64_t start = bound(slice.start, step > 0 ? lowest : highest);
  const int64_t stop = bound(slice.stop, step > 0 ? highest : lowest);
  const int64_t distance = step > 0 ? stop - start : start - stop;
  const int64_t count = distance > 0 ? (distance - 1) / std::abs(step) + 1 : 0;
  return {start, count, count > 1 ? step : 1};
}

// Refuses what `dtype` would not keep, but for the rounding of a float.
absl::Status Convert(const Value& number, Value& tensor, int64_t index) {
  const bool is_real = number.is(Value::Kind::kFloat);
  if (is_real) {
    SetReal(tensor, index, number.real());
  } else {
    SetInteger(tensor, index, number.integer());
  }
  const bool is_kept =
      IsFloat(tensor.dtype()) || (is_real ? RealAt(tensor, index) == number.real()
                                          : IntegerAt(tensor, index) == number.integer());
  return is_kept ? absl::OkStatus()
                 : Invalid("%s does not fit in %s", Describe(number), Name(tensor.dtype()));
}

}  // namespace

absl::StatusOr<int64_t> CheckPosition(int64_t position, int64_t size) {
  if (position < -size || position >= size) {
    return Invalid("index %d is out of range for size %d", position, size);
  }
  return position < 0 ? position + size : position;
}

Value ElementAt(const Value& tensor, int64_t index) {
  if (IsFloat(tensor.dtype())) return Value::Float(RealAt(tensor, index));
  const int64_t value = IntegerAt(tensor, index);
  return tensor.dtype() == DType::kBool ? Value::Bool(value != 0) : Value::Int(value);
}

Selection::Selection(Value tensor)
    : tensor_(std::move(tensor)),
      shape_(tensor_.shape().begin(), tensor_.shape().end()),
      strides_(shape_.size(), 1) {
  for (size_t axis = shape_.size(); axis-- > 1;) strides_[axis - 1] = strides_[axis] * shape_[axis];
}

absl::Status Selection::Narrow(const std::vector<Index>& indices) {
  const auto ellipses = std::ranges::count(indices, Index::Kind::kEllipsis, &Index::kind);
  const int64_t given = std::ssize(indices) - ellipses;
  if (ellipses > 1) return Invalid("an index can have only one '...'");
  if (given > std::ssize(shape_))
    return Invalid("%d indices are too many for shape %s", given, ShapeText(shape_));

  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
  size_t axis = 0;
  const auto keep = [&](const Index& slice) {
    const Range range = Clamp(slice, shape_[axis]);
    first_ += range.start * strides_[axis];
    shape.push_back(range.count);
    strides.push_back(range.step * strides_[axis++]);
  };
  for (const Index& index : indices) {
    if (index.kind == Index::Kind::kPosition) {
      LIMBER_ASSIGN_OR_RETURN(const int64_t position, CheckPosition(*index.start, shape_[axis]));
      first_ += position * strides_[axis++];
    } else if (index.kind == Index::Kind::kEllipsis) {
      for (int64_t i = given; i < std::ssize(shape_); ++i) keep({});
    } else if (index.step == 0) {
      return Invalid("a slice's step cannot be 0");
    } else {
      keep(index);
    }
  }
  while (axis < shape_.size()) keep({});
  shape_ = std::move(shape);
  strides_ = std::move(strides);
  is_whole_ = false;
  return absl::OkStatus();
}

void Selection::ForEach(absl::FunctionRef<void(int64_t, int64_t)> visit) const {
  const int64_t count = Value::Shape(shape_).element_count();
  for (int64_t i = 0; i < count; ++i) {
    int64_t element = first_;
    int64_t rest = i;
    for (size_t axis = shape_.size(); axis-- > 0; rest /= shape_[axis]) {
      element += rest % shape_[axis] * strides_[axis];
    }
    visit(i, element);
  }
}

absl::StatusOr<Value> Selection::Read() const {
  LIMBER_ASSIGN_OR_RETURN(Value whole, MoveTo(kHost, tensor_));
  if (is_whole_) return whole;
  LIMBER_ASSIGN_OR_RETURN(Value copy, Value::NewTensor(tensor_.dtype(), shape_));
  const int64_t size = ByteSize(copy.dtype());
  ForEach([&](int64_t to, int64_t from) {
    std::memcpy(static_cast<char*>(copy.data()) + to * size,
                static_cast<char*>(whole.data()) + from * size, size);
  });
  return copy;
}

absl::Status Selection::Write(const Value& value) {
  const bool is_scalar =
      value.is(Value::Kind::kBool) || value.is(Value::Kind::kInt) || value.is(Value::Kind::kFloat);
  if (!is_scalar && !(value.is_tensor() && (value.rank() == 0 || value.shape() == shape_))) {
    return Invalid("expected a number or a tensor of shape %s, but got %s", ShapeText(shape_),
                   Describe(value));
  }
  // Converting first changes nothing if one element is refused, and lets `value` overlap.
  LIMBER_ASSIGN_OR_RETURN(
      Value source, Value::NewTensor(tensor_.dtype(), is_scalar ? Dimensions() : value.shape()));
  for (int64_t i = 0, count = source.element_count(); i < count; ++i) {
    LIMBER_RETURN_IF_ERROR(Convert(is_scalar ? value : ElementAt(value, i), source, i));
  }
  const int64_t size = ByteSize(source.dtype());
  LIMBER_ASSIGN_OR_RETURN(const Value whole, MoveTo(kHost, tensor_));
  const int64_t step = source.rank() == 0 ? 0 : size;
  ForEach([&](int64_t from, int64_t to) {
    std::memcpy(static_cast<char*>(whole.data()) + to * size,
                static_cast<char*>(source.data()) + from * step, size);
  });
  return tensor_.device() == kHost ? absl::OkStatus() : CopyElements(tensor_, whole);
}

}  // namespace limber::vm
