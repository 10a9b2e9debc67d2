// How a node's window slides over an image: its strides, its dilations and its padding.
//
// An image has a batch axis, a channel axis, and then its spatial axes.

#ifndef LIMBER_COMPILER_FRONTEND_ONNX_CONVERTERS_IMAGE_SLIDING_H_
#define LIMBER_COMPILER_FRONTEND_ONNX_CONVERTERS_IMAGE_SLIDING_H_

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/frontend/common/footprint.h"
#include "compiler/frontend/onnx/converters/operands.h"
#include "compiler/ops/common/window.h"

namespace limber::compiler::onnx {

// Fails if `image` has no spatial axis.
Exprs SpatialSizes(const Atom& image);
Exprs ImageShape(const Expr& batch, const Expr& channels, Exprs sizes);
// The name of an operator for this image's rank, such as "nn.conv" and "2d".
std::string ForRankOf(const Atom& image, const std::string& stem);
// An attribute of `count` integers of at least `lowest`, which is also their default.
std::vector<int64_t> PerAxisAttribute(NodeView& node, const std::string& name, size_t count,
                                      int64_t lowest);
// The required attribute kernel_shape.
Exprs KernelShape(NodeView& node, const Atom& image);

enum class AutoPad : uint8_t { kNotSet, kValid, kSameUpper, kSameLower };

// The padding of one axis.
struct Margins {
  Expr before;
  Expr after;
};

class Sliding {
 public:
  // Reads strides, dilations, pads and auto_pad. The padding is that of pads, for now.
  Sliding(NodeView& node, const Exprs& taps);

  const std::vector<Window>& windows() const { return windows_; }
  bool keeps_size() const { return auto_pad_ >= AutoPad::kSameUpper; }

  // Works out the padding that auto_pad asks for, around an image of these sizes.
  void FitTo(const Exprs& sizes);
  // Shares each axis's total between its two sides. A negative total all goes after.
  void SetTotalPadding(const Exprs& totals);

  // The operators' attributes must be literals, so any other padding is a step of its own.
  bool pads_separately() const;
  Tensor Padded(const Tensor& image, const Expr& fill) const;
  Tensor Cropped(const Tensor& image) const;
  Atom strides() const;
  Atom dilations() const;
  Atom padding() const;

  // By how much the padded image is longer than the window, on one axis.
  Expr Room(const Exprs& sizes, size_t axis) const;
  // How many places the window has on each axis.
  Exprs Places(const Exprs& sizes) const;
  // The positions on one spatial axis, laid out as in a footprint.
  Tensor TapPositions(const Exprs& places, int axis) const;
  Footprint Cover(const Exprs& sizes, const Exprs& places) const;

 private:
  Tensor Grown(const Tensor& image, int64_t sign, const Expr& fill) const;

  Builder& builder_;
  AutoPad auto_pad_;
  std::vector<Window> windows_;  // Without padding.
  std::vector<Margins> margins_;
};

}  // namespace limber::compiler::onnx

#endif  // LIMBER_COMPILER_FRONTEND_ONNX_CONVERTERS_IMAGE_SLIDING_H_
