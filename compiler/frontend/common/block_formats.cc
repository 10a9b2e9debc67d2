// Each format is a formula over the parts of its blocks. Offsets and counts are in bytes.

#include "compiler/frontend/common/block_formats.h"

#include <cmath>
#include <numeric>

#include "limber/value.h"

namespace limber::compiler {
namespace {

// Each byte's fields of `bits` bits, lowest first, along a new last axis. `bits` divides 8.
Tensor BitFields(const Tensor& bytes, int64_t bits) {
  const Tensor shifts = (Positions(bytes.builder(), 8 / bits) * Expr(bits)).As(DType::kUInt8);
  return (bytes.Expanded(-1) >> shifts) & Expr((1 << bits) - 1);
}

// Reads a matrix of bytes that has a block in each row. Every part is a matrix of float32.
class Blocks {
 public:
  explicit Blocks(Tensor bytes) : bytes_(std::move(bytes)) {}

  Tensor Signed(int offset, int count) const {
    return bytes_.Part(1, offset, count).As(DType::kInt8).As(DType::kFloat32);
  }

  // Each run of bytes gives the lowest field of all its bytes, then the next field, and so on.
  Tensor Codes(int offset, int count, int bits, int run) const {
    const Tensor runs = bytes_.Part(1, offset, count).Regrouped(1, {count / run, run});
    return BitFields(runs, bits)
        .Swapped(-1, -2)
        .Regrouped(3, {count * 8 / bits})
        .As(DType::kFloat32);
  }
  Tensor Unsigned(int offset, int count) const { return Codes(offset, count, 8, 1); }
  Tensor Nibbles(int offset) const { return Codes(offset, 16, 4, 16); }
  Tensor Quintets(int offset) const { return Codes(offset, 4, 1, 1) * 16 + Nibbles(offset + 4); }

  Tensor Half(int offset) const {
    const Atom all = NewConstant(DType::kFloat16, {1 << 16});
    auto* patterns = static_cast<uint16_t*>(all.tensor().data());
    std::iota(patterns, patterns + (1 << 16), uint16_t{0});
    const Tensor pattern = Unsigned(offset, 1) + Unsigned(offset + 1, 1) * 256;
    return Tensor(bytes_.builder(), all).Taken(0, pattern.As(DType::kInt32)).Wide();
  }

 private:
  Tensor bytes_;
};

Tensor LookedUp(const std::vector<double>& table, const Tensor& codes) {
  return ConstantVector(codes.builder(), DType::kFloat32, table).Taken(0, codes.As(DType::kInt32));
}

// One value for each of a block's equal groups, repeated for its 256 elements.
Tensor Spread(const Tensor& values) {
  return values.Apply("repeat", {Atom::Scalar(FloorDivide(256, values.size(1))), Atom::Scalar(1)});
}

Tensor Nonlinear(const Blocks& block) {
  return block.Half(0) *
         LookedUp({-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113},
                  block.Nibbles(2));
}

// The values are doubled and the scales halved, so that every scale is a finite float32.
Tensor Microscaled(const Blocks& block) {
  std::vector<double> scales(256);
  for (int code = 0; code < 256; ++code) scales[code] = std::ldexp(1, code - 128);
  return LookedUp(scales, block.Unsigned(0, 1)) *
         LookedUp({0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}, block.Nibbles(1));
}

Tensor TwoBitGroups(const Blocks& block) {
  const Tensor factors = block.Codes(0, 16, 4, 16);
  return Spread(block.Half(80) * factors.Part(1, 0, 16)) * block.Codes(16, 64, 2, 32) -
         Spread(block.Half(82) * factors.Part(1, 16, 16));
}

Tensor ThreeBitGroups(const Blocks& block) {
  const Tensor scales = block.Codes(96, 8, 4, 8) + block.Codes(104, 4, 2, 4) * 16 - 32;
  return Spread(block.Half(108) * scales) *
         (block.Codes(32, 64, 2, 32) + block.Codes(0, 32, 1, 32) * 4 - 4);
}

// Eight groups, each with a scale and an offset of 6 bits. Those of the last four keep their upper
// two bits in the bytes of the first four.
Tensor ShiftedGroups(const Blocks& block, const Tensor& codes) {
  const auto factors = [&](int which) {
    const Tensor early = block.Unsigned(4 + 4 * which, 4);
    const Tensor late =
        block.Codes(12, 4, 4, 4).Part(1, 4 * which, 4) + early.With("floor_divide", 64) * 16;
    return Spread(block.Half(2 * which) * Joined(1, {early % 64, late}));
  };
  return factors(0) * codes - factors(1);
}

Tensor FourBitGroups(const Blocks& block) {
  return ShiftedGroups(block, block.Codes(16, 128, 4, 32));
}

Tensor FiveBitGroups(const Blocks& block) {
  return ShiftedGroups(block, block.Codes(48, 128, 4, 32) + block.Codes(16, 32, 1, 32) * 16);
}

Tensor SixBitGroups(const Blocks& block) {
  return Spread(block.Half(208) * block.Signed(192, 16)) *
         (block.Codes(0, 128, 4, 64) + block.Codes(128, 64, 2, 32) * 16 - 32);
}

struct Format {
  const char* name;
  int64_t elements;
  int64_t bytes;
  Tensor (*decode)(const Blocks&);
};

constexpr Format kFormats[] = {
    {"gguf:q4_0", 32, 18, [](const Blocks& b) { return b.Half(0) * (b.Nibbles(2) - 8); }},
    {"gguf:q4_1", 32, 20, [](const Blocks& b) { return b.Half(0) * b.Nibbles(4) + b.Half(2); }},
    {"gguf:q5_0", 32, 22, [](const Blocks& b) { return b.Half(0) * (b.Quintets(2) - 16); }},
    {"gguf:q5_1", 32, 24, [](const Blocks& b) { return b.Half(0) * b.Quintets(4) + b.Half(2); }},
    {"gguf:q8_0", 32, 34, [](const Blocks& b) { return b.Half(0) * b.Signed(2, 32); }},
    {"gguf:q8_1", 32, 36, [](const Blocks& b) { return b.Half(0) * b.Signed(4, 32); }},
    {"gguf:iq4_nl", 32, 18, Nonlinear},
    {"gguf:mxfp4", 32, 17, Microscaled},
    {"gguf:q2_k", 256, 84, TwoBitGroups},
    {"gguf:q3_k", 256, 110, ThreeBitGroups},
    {"gguf:q4_k", 256, 144, FourBitGroups},
    {"gguf:q5_k", 256, 176, FiveBitGroups},
    {"gguf:q6_k", 256, 210, SixBitGroups},
};

}  // namespace

Tensor DecodeBlocks(const std::string& format_name, const Tensor& bytes, const Exprs& shape) {
  for (const Format& format : kFormats) {
    if (format.name != format_name) continue;
    bytes.builder().Require(Equal(FloorModulo(shape.back(), format.elements), 0),
                            "the last size, {0}, must be a multiple of {1}", shape.back(),
                            format.elements);
    const Blocks blocks(
        bytes.Reshaped({FloorDivide(Product(shape), format.elements), format.bytes}));
    return format.decode(blocks).Reshaped(shape);
  }
  Fail("the format \"", format_name, "\" is not supported");
}

}  // namespace limber::compiler
