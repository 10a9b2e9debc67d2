// The convolution that ONNX's real and quantised operators share.

#ifndef LIMBER_COMPILER_FRONTEND_ONNX_CONVERTERS_IMAGE_CONVOLUTION_H_
#define LIMBER_COMPILER_FRONTEND_ONNX_CONVERTERS_IMAGE_CONVOLUTION_H_

#include "compiler/frontend/onnx/converters/operands.h"

namespace limber::compiler::onnx {

// `image` convolved with `weight`, as the node's attributes say. 16-bit floats give float32.
Tensor Convolve(NodeView& node, const Tensor& image, const Tensor& weight);

// `image` plus the node's input at `position`, if it has one, with a value for each channel.
Tensor WithBias(NodeView& node, const Tensor& image, int position);

}  // namespace limber::compiler::onnx

#endif  // LIMBER_COMPILER_FRONTEND_ONNX_CONVERTERS_IMAGE_CONVOLUTION_H_
