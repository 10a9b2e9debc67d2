// A scale is made from the extremes of its values, so nothing needs calibration.

#include "compiler/ops/common/quantized.h"

#include <algorithm>

#include "compiler/ops/common/support.h"

namespace limber::compiler {
namespace {

Atom OrNone(const std::optional<Tensor>& tensor) { return tensor ? Atom(*tensor) : Atom(); }

}  // namespace

Tensor Quantized::Decoded(DType dtype) const {
  if (!scale && !zero_point) return codes.As(dtype);
  const bool has_blocks = std::ranges::any_of(blocks, [](int64_t size) { return size != 1; });
  return codes.Apply("quantized.decode", {OrNone(scale), OrNone(zero_point),
                                          has_blocks ? Atom::Integers(blocks) : Atom(),
                                          Atom::OfDType(dtype), OrNone(offset)});
}

std::vector<int64_t> BlocksAlong(int axis, int64_t size, int rank) {
  std::vector<int64_t> blocks(rank, 1);
  blocks[NormalizeAxis(axis, rank)] = size;
  return blocks;
}

Tensor SplitBytes(const Tensor& bytes, int64_t bits, int axis, const Expr& count) {
  if (bits == 8) return bytes;
  return bytes.Apply("quantized.split_bytes",
                     {Atom::Scalar(bits), Atom::Scalar(axis), Atom::Scalar(count)});
}

Tensor JoinBytes(const Tensor& codes, int64_t bits, int axis) {
  if (bits == 8) return codes;
  return codes.Apply("quantized.join_bytes", {Atom::Scalar(bits), Atom::Scalar(axis)});
}

// Where every value is 0, the quotient is NaN, which converts to the code 0.
Quantized ToSignedBytes(const Tensor& x, const Atom& axes) {
  const Tensor scale = x.Apply("abs").Along("max", axes) / 127;
  return {(x / scale).Apply("round").As(DType::kInt8), scale};
}

Quantized ToBlocksOfBytes(const Tensor& x, int64_t size) {
  const Expr count = FloorDivide(x.size(-1), size);
  const Quantized blocks = ToSignedBytes(x.Regrouped(1, {count, size}), Atom::Scalar(-1));
  return {blocks.codes.Reshaped(x.shape()), blocks.scale->Regrouped(2, {count}), std::nullopt,
          BlocksAlong(-1, size, x.rank())};
}

Quantized ToUnsignedBytes(const Tensor& x, const Atom& axes) {
  const auto extreme = [&](const char* which) {
    return axes.IsNone() ? x.Apply(which) : x.Along(which, axes);
  };
  const Tensor lowest = extreme("min").AtMost(0);
  const Tensor range = extreme("max").AtLeast(0) - lowest;
  const Tensor scale = (range / 255).Except(range.Equals(0), 1);
  const Tensor zero_point = (-lowest / scale).Apply("round").As(DType::kUInt8);
  return {NearestCodes(x / scale, zero_point), scale, zero_point};
}

Tensor NearestCodes(const Tensor& steps, const Tensor& zero_point) {
  const Tensor whole = steps.Wide().Apply("round");
  return (whole + zero_point.As(whole.dtype())).As(zero_point.dtype());
}

}  // namespace limber::compiler
