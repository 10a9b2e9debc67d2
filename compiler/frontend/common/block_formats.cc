// Each format says where its blocks keep their codes and scales. Offsets are in bytes.

#include "compiler/frontend/common/block_formats.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace limber::compiler {

// Reads (rows, blocks, bytes). Every result is a matrix, with the blocks of a row end to end.
class BlockReader {
 public:
  explicit BlockReader(Tensor bytes) : bytes_(std::move(bytes)) {}

  // `fields` is as for R.quantized.read_blocks.
  Tensor Read(int64_t count, const std::vector<int64_t>& fields,
              DType dtype = DType::kUInt8) const {
    return bytes_.Apply("quantized.read_blocks",
                        {Atom::Scalar(count), Atom::Integers(fields), Atom::OfDType(dtype)});
  }
  Tensor Signed(int64_t offset, int64_t count) const {
    return Read(count, {offset, 8, 1}, DType::kInt8);
  }
  Tensor Half(int64_t offset) const {
    return Read(1, {offset, 8, 1, offset + 1, 8, 1}, DType::kFloat16);
  }
  Tensor Nibbles(int64_t offset) const { return Read(32, {offset, 4, 16}); }
  Tensor Quintets(int64_t offset) const { return Read(32, {offset + 4, 4, 16, offset, 1, 1}); }

  // One of the two halves of each block's `count` nibbles.
  Tensor HalfOfNibbles(int64_t offset, int64_t count, int64_t which) const {
    return (Read(count, {offset, 8, 1}) >> Expr(4 * which)) & 15.0;
  }

 private:
  Tensor bytes_;
};

namespace {

// Codes with a scale for every `size` of them.
Quantized InGroups(const Tensor& codes, int64_t size, const Tensor& scale, int64_t zero_point = 0) {
  Quantized parts = {codes, scale, std::nullopt, {1, size}};
  if (zero_point != 0)
    parts.zero_point = Tensor(codes.builder(), Number(codes, static_cast<double>(zero_point)));
  return parts;
}

Quantized WithOffset(const Tensor& codes, int64_t size, const Tensor& scale, const Tensor& offset) {
  return {codes, scale, std::nullopt, {1, size}, offset};
}

// The scales of a block's `count` groups are themselves quantised.
Tensor GroupScales(const Tensor& codes, int64_t count, const Tensor& scale,
                   int64_t zero_point = 0) {
  return InGroups(codes, count, scale, zero_point).Decoded(DType::kFloat32);
}

Tensor LookedUp(DType dtype, const std::vector<double>& table, const Tensor& codes) {
  return ConstantVector(codes.builder(), dtype, table).Taken(0, codes.As(DType::kInt32));
}

Quantized Nonlinear(const BlockReader& block) {
  const std::vector<double> values = {-127, -104, -83, -65, -49, -35, -22, -10,
                                      1,    13,   25,  38,  53,  69,  89,  113};
  return InGroups(LookedUp(DType::kInt8, values, block.Nibbles(2)), 32, block.Half(0));
}

// The values are doubled and the scales halved, so that every scale is a finite float32.
Quantized Microscaled(const BlockReader& block) {
  const std::vector<double> values = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
  std::vector<double> scales(256);
  for (int code = 0; code < 256; ++code) scales[code] = std::ldexp(1, code - 128);
  return InGroups(LookedUp(DType::kInt8, values, block.Nibbles(1)), 32,
                  LookedUp(DType::kFloat32, scales, block.Read(1, {0, 8, 1})));
}

Quantized TwoBitGroups(const BlockReader& block) {
  return WithOffset(block.Read(256, {16, 2, 32}), 16,
                    GroupScales(block.HalfOfNibbles(0, 16, 0), 16, block.Half(80)),
                    GroupScales(block.HalfOfNibbles(0, 16, 1), 16, -block.Half(82)));
}

Quantized ThreeBitGroups(const BlockReader& block) {
  const Tensor scales = GroupScales(block.Read(16, {96, 4, 8, 104, 2, 4}), 16, block.Half(108), 32);
  return InGroups(block.Read(256, {32, 2, 32, 0, 1, 32}), 16, scales, 4);
}

// Eight groups, each with a scale and an offset of 6 bits. Those of the last four keep their upper
// two bits in the bytes of the first four.
Quantized ShiftedGroups(const BlockReader& block, const Tensor& codes) {
  const auto factors = [&](int64_t which) {
    const Tensor early = block.Read(4, {4 + 4 * which, 8, 1});
    const Tensor late = block.HalfOfNibbles(12, 4, which) + (early >> 6.0) * 16;
    const Exprs fours = {FloorDivide(early.size(1), 4), 4};
    return Joined(2, {(early & 63.0).Regrouped(1, fours), late.Regrouped(1, fours)})
        .Regrouped(2, {early.size(1) * 2});
  };
  return WithOffset(codes, 32, GroupScales(factors(0), 8, block.Half(0)),
                    GroupScales(factors(1), 8, -block.Half(2)));
}

Quantized SixBitGroups(const BlockReader& block) {
  return InGroups(block.Read(256, {0, 4, 64, 128, 2, 32}), 16,
                  GroupScales(block.Signed(192, 16), 16, block.Half(208)), 32);
}

using Bytes = const BlockReader&;

constexpr BlockFormat kFormats[] = {
    {"q4_0", 32, 18, [](Bytes b) { return InGroups(b.Nibbles(2), 32, b.Half(0), 8); }},
    {"q4_1", 32, 20, [](Bytes b) { return WithOffset(b.Nibbles(4), 32, b.Half(0), b.Half(2)); }},
    {"q5_0", 32, 22, [](Bytes b) { return InGroups(b.Quintets(2), 32, b.Half(0), 16); }},
    {"q5_1", 32, 24, [](Bytes b) { return WithOffset(b.Quintets(4), 32, b.Half(0), b.Half(2)); }},
    {"q8_0", 32, 34, [](Bytes b) { return InGroups(b.Signed(2, 32), 32, b.Half(0)); }},
    {"q8_1", 32, 36, [](Bytes b) { return InGroups(b.Signed(4, 32), 32, b.Half(0)); }},
    {"iq4_nl", 32, 18, Nonlinear},
    {"mxfp4", 32, 17, Microscaled},
    {"q2_k", 256, 84, TwoBitGroups},
    {"q3_k", 256, 110, ThreeBitGroups},
    {"q4_k", 256, 144, [](Bytes b) { return ShiftedGroups(b, b.Read(256, {16, 4, 32})); }},
    {"q5_k", 256, 176,
     [](Bytes b) { return ShiftedGroups(b, b.Read(256, {48, 4, 32, 16, 1, 32})); }},
    {"q6_k", 256, 210, SixBitGroups},
};

}  // namespace

Quantized BlockFormat::Read(const Tensor& data, const Exprs& shape) const {
  data.builder().Require(Equal(FloorModulo(shape.back(), elements), 0),
                         "the last size, {0}, must be a multiple of {1}", shape.back(), elements);
  const BlockReader blocks(data.Reshaped(
      {Product({shape.begin(), shape.end() - 1}), FloorDivide(shape.back(), elements), bytes}));
  return read(blocks);
}

const BlockFormat* FindBlockFormat(std::string_view name) {
  const auto* found = std::ranges::find(kFormats, name, &BlockFormat::name);
  return found == std::end(kFormats) ? nullptr : found;
}

}  // namespace limber::compiler
