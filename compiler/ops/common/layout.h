// Layout strings such as "NHWC" or "NCHW8c", which say where each axis of an image or a filter is.

#ifndef LIMBER_COMPILER_OPS_COMMON_LAYOUT_H_
#define LIMBER_COMPILER_OPS_COMMON_LAYOUT_H_

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/ops/common/tensor.h"

namespace limber::compiler {

// "NC" and "W", "HW" or "DHW".
std::string ImageAxes(int spatial_rank);

// Translates between a tensor's axes and the logical ones, which are always in one order. A number
// and a small letter make an axis of that size, which holds the low part of the capital's position.
class Layout {
 public:
  // `logical` names the logical axes in order. `text` must name each of them once.
  Layout(std::string text, const std::string& logical);

  Exprs LogicalShape(const Exprs& shape) const;
  Exprs Shape(Builder& builder, const Exprs& logical_shape) const;
  Exprs LogicalIndex(const Exprs& index) const;
  Exprs Index(const Exprs& logical_index) const;

  // The same elements, moved into the logical order or out of it.
  Tensor ToLogical(const Tensor& tensor) const;
  Tensor FromLogical(const Tensor& logical) const;

  // Whether neighbours in memory differ in this logical axis.
  bool IsInnermost(size_t logical_axis) const { return parts_.back().axis == logical_axis; }

 private:
  struct Part {
    size_t axis;
    bool is_low;
  };

  // The tensor's axes, sorted by logical axis, with each high part before its low part.
  std::vector<int64_t> LogicalOrder() const;

  std::string text_;
  std::vector<Part> parts_;         // One for each of the tensor's axes.
  std::vector<int64_t> low_sizes_;  // For each logical axis. 1 if it is in one piece.
};

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_OPS_COMMON_LAYOUT_H_
