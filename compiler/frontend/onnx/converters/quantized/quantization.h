// Reads the scales and zero points of quantised inputs, for the converters that take them.

#ifndef LIMBER_COMPILER_FRONTEND_ONNX_CONVERTERS_QUANTIZED_QUANTIZATION_H_
#define LIMBER_COMPILER_FRONTEND_ONNX_CONVERTERS_QUANTIZED_QUANTIZATION_H_

#include <functional>

#include "compiler/frontend/onnx/converters/operands.h"
#include "compiler/ops/common/quantized.h"

namespace limber::compiler::onnx {

// Lays out a scale or a zero point against `x`, which is its tensor or a product of that.
using Align = std::function<Tensor(const Tensor& values, const Tensor& x)>;

Align OnAxis(int64_t axis);
Tensor Whole(const Tensor& values, const Tensor& x);
Tensor PerColumn(const Tensor& values, const Tensor& x);
Tensor PerRow(const Tensor& values, const Tensor& x);

// The inputs at these positions. The zero point may be left out.
Quantized QuantizedInput(NodeView& node, int codes, int scale, int zero_point, const Align& align);

// Fails unless `values`, the node's input at `position`, has one element for each block of `x`.
void RequireOneForEachBlock(const Tensor& values, int position, const Tensor& x,
                            const std::vector<int64_t>& blocks);

}  // namespace limber::compiler::onnx

#endif  // LIMBER_COMPILER_FRONTEND_ONNX_CONVERTERS_QUANTIZED_QUANTIZATION_H_
