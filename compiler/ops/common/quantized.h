// Formulas for quantised tensors, which front ends and passes share.

#ifndef LIMBER_COMPILER_OPS_COMMON_QUANTIZED_H_
#define LIMBER_COMPILER_OPS_COMMON_QUANTIZED_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/ops/common/tensor.h"

namespace limber::compiler {

// The operands of R.quantized.decode.
struct Quantized {
  Tensor codes;
  std::optional<Tensor> scale = std::nullopt;
  std::optional<Tensor> zero_point = std::nullopt;
  std::vector<int64_t> blocks = {};  // A size for each axis, or else empty.
  std::optional<Tensor> offset = std::nullopt;

  Tensor Decoded(DType dtype) const;
};

// Blocks of `size` along one axis of `rank`.
std::vector<int64_t> BlocksAlong(int axis, int64_t size, int rank);

// The `count` codes of `bits` bits that `bytes` holds along `axis`, and the reverse. With 8 bits,
// each gives its operand back.
Tensor SplitBytes(const Tensor& bytes, int64_t bits, int axis, const Expr& count);
Tensor JoinBytes(const Tensor& codes, int64_t bits, int axis);

// float32 values as int8, with one scale for all the positions along `axes`.
Quantized ToSignedBytes(const Tensor& x, const Atom& axes);
// The same with a scale for each block of the last axis, which `size` divides.
Quantized ToBlocksOfBytes(const Tensor& x, int64_t size);
// As ONNX's DynamicQuantizeLinear: uint8 codes that span the values along `axes`, and 0.
Quantized ToUnsignedBytes(const Tensor& x, const Atom& axes);

// The nearest whole number of `steps` from the zero point, in its dtype. The conversion saturates.
Tensor NearestCodes(const Tensor& steps, const Tensor& zero_point);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_OPS_COMMON_QUANTIZED_H_
