// Reads layout strings, and moves shapes and indices between a layout and the logical order.

#include "compiler/ops/common/layout.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "compiler/ir/arith/printer.h"

namespace limber::compiler {

std::string ImageAxes(int spatial_rank) {
  return "NC" + std::string("DHW").substr(3 - spatial_rank);
}

Layout::Layout(std::string text, const std::string& logical)
    : text_(std::move(text)), low_sizes_(logical.size(), 1) {
  bool is_valid = std::ranges::all_of(logical, [&](char axis) {
    return std::ranges::count(text_, axis) == 1 &&
           std::ranges::count(text_, absl::ascii_tolower(axis)) <= 1;
  });
  std::string digits;
  for (const char letter : text_) {
    if (absl::ascii_isdigit(letter)) {
      digits += letter;
      continue;
    }
    const Part part{logical.find(absl::ascii_toupper(letter)), absl::ascii_islower(letter)};
    int size = 0;
    is_valid &= part.axis != std::string::npos &&
                (part.is_low ? absl::SimpleAtoi(digits, &size) && size > 0 : digits.empty());
    if (is_valid && part.is_low) low_sizes_[part.axis] = size;
    parts_.push_back(part);
    digits.clear();
  }
  if (!is_valid || !digits.empty()) {
    Fail("the layout \"", text_, "\" must name each axis of ", logical, " once");
  }
}

Exprs Layout::LogicalShape(const Exprs& shape) const {
  bool fits = shape.size() == parts_.size();
  Exprs logical(low_sizes_.size(), Expr(1));
  for (size_t i = 0; fits && i < parts_.size(); ++i) {
    const auto [axis, is_low] = parts_[i];
    fits = !is_low || shape[i].IsLiteral(low_sizes_[axis]);
    if (!is_low) logical[axis] = Simplify(shape[i] * low_sizes_[axis]);
  }
  if (!fits) Fail("the shape ", ToString(shape), " does not fit the layout ", text_);
  return logical;
}

Exprs Layout::Shape(Builder& builder, const Exprs& logical_shape) const {
  Exprs shape;
  for (const auto [axis, is_low] : parts_) {
    const Expr& size = logical_shape[axis];
    builder.Require(Equal(FloorModulo(size, low_sizes_[axis]), 0),
                    "the layout " + text_ + " needs a multiple of {1}, but got {0}", size,
                    low_sizes_[axis]);
    shape.push_back(is_low ? low_sizes_[axis] : FloorDivide(size, low_sizes_[axis]));
  }
  return builder.analyzer().Simplify(shape);
}

Exprs Layout::LogicalIndex(const Exprs& index) const {
  Exprs logical(low_sizes_.size(), Expr(0));
  for (size_t i = 0; i < parts_.size(); ++i) {
    const auto [axis, is_low] = parts_[i];
    logical[axis] = Simplify(logical[axis] + index[i] * (is_low ? 1 : low_sizes_[axis]));
  }
  return logical;
}

Exprs Layout::Index(const Exprs& logical_index) const {
  Exprs index;
  for (const auto [axis, is_low] : parts_) {
    index.push_back((is_low ? FloorModulo : FloorDivide)(logical_index[axis], low_sizes_[axis]));
  }
  return index;
}

std::vector<int64_t> Layout::LogicalOrder() const {
  std::vector<int64_t> order(parts_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](int64_t i) { return std::pair(parts_[i].axis, parts_[i].is_low); });
  return order;
}

Tensor Layout::ToLogical(const Tensor& tensor) const {
  const Exprs shape = LogicalShape(tensor.shape());
  return tensor.Permuted(LogicalOrder()).Reshaped(shape);
}

Tensor Layout::FromLogical(const Tensor& logical) const {
  const Exprs shape = Shape(logical.builder(), logical.shape());
  Exprs split;
  std::vector<int64_t> inverse(shape.size());
  for (const int64_t axis : LogicalOrder()) {
    inverse[axis] = std::ssize(split);
    split.push_back(shape[axis]);
  }
  return logical.Reshaped(split).Permuted(inverse);
}

}  // namespace limber::compiler
