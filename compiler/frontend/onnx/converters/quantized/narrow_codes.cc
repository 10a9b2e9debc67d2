// The operators on codes that are packed more tightly than one to a byte. Everywhere, the first
// code is the least significant.

#include <bit>
#include <limits>

#include "compiler/frontend/common/block_formats.h"
#include "compiler/frontend/onnx/converters/operands.h"
#include "compiler/ops/common/support.h"

namespace limber::compiler::onnx {
namespace {

Tensor PlaceValues(Builder& builder, int64_t radix, int64_t count) {
  return TensorOf(builder, radix, DType::kInt64).With("power", Positions(builder, count));
}

// Along the last axis, each number as `count` digits.
Tensor ToDigits(const Tensor& numbers, int64_t radix, int64_t count) {
  const Tensor digits =
      numbers.Expanded(-1) / PlaceValues(numbers.builder(), radix, count) % Expr(radix);
  return digits.Regrouped(2, {numbers.size(-1) * count});
}

// The reverse, for which missing digits are 0.
Tensor FromDigits(const Tensor& digits, int64_t radix, int64_t count) {
  const Expr numbers = CeilDivide(digits.size(-1), count);
  const Tensor groups = digits.Resized(-1, numbers * count).Regrouped(1, {numbers, count});
  return (groups * PlaceValues(digits.builder(), radix, count)).Sum(-1);
}

// A group of codes is the digits of one number, which takes `width` bits.
struct Grouping {
  explicit Grouping(NodeView& node) {
    if (const std::optional<Atom> bits = node.FindAttribute("bits", Atom::Kind::kScalar)) {
      if (bits->integer() < 1 || bits->integer() > 8) Fail("bits must be from 1 to 8");
      radix = int64_t{1} << bits->integer();
    } else {
      radix = node.Int("radix");
      size = CountAttribute(node, "group_size");
      if (radix < 2 || radix > 256) Fail("radix is ", radix, ", but must be from 2 to 256");
    }
    int64_t values = 1;
    for (int64_t i = 0; i < size; ++i) {
      if (values > std::numeric_limits<int64_t>::max() / radix) Fail("a group must fit in 63 bits");
      values *= radix;
    }
    width = std::bit_width(static_cast<uint64_t>(values - 1));
  }

  int64_t radix;
  int64_t size = 1;
  int64_t width;
};

int64_t WordBits(DType dtype) {
  if (dtype != DType::kUInt8 && dtype != DType::kUInt32) Fail("words must be uint8 or uint32");
  return 8 * static_cast<int64_t>(ByteSize(dtype));
}

Tensor BytesInput(NodeView& node, int position) {
  if (node.Input(position).dtype() != DType::kUInt8) Fail("input ", position, " must be uint8");
  return TensorInput(node, position);
}

Atom Pack(NodeView& node) {
  const Tensor codes = BytesInput(node, 0).As(DType::kInt64);
  const int axis = NormalizeAxis(node.Int("axis", -1), codes.rank());
  const Grouping group(node);
  const DType word = DTypeFromCode(node.Int("output_type", 2));
  const Tensor numbers = FromDigits(codes.Swapped(axis, -1), group.radix, group.size);
  return FromDigits(ToDigits(numbers, 2, group.width), 2, WordBits(word))
      .Swapped(axis, -1)
      .As(word);
}

Atom Unpack(NodeView& node) {
  const Tensor words = TensorInput(node, 0);
  const int axis = NormalizeAxis(node.Int("axis", -1), words.rank());
  const Grouping group(node);
  const int64_t word_bits = WordBits(words.dtype());
  const Expr count = RequireSizes(node.builder(), {node.InputInteger(1)})[0];
  const Expr needed = CeilDivide(CeilDivide(count, group.size) * group.width, word_bits);
  node.builder().Require(Equal(needed, words.size(axis)), "the codes take {0} words, not {1}",
                         needed, words.size(axis));
  const Tensor bits = ToDigits(words.As(DType::kInt64).Swapped(axis, -1), 2, word_bits);
  const Tensor codes = ToDigits(FromDigits(bits, 2, group.width), group.radix, group.size);
  return codes.Part(-1, 0, count).Swapped(axis, -1).As(DType::kUInt8);
}

// The weights are decoded to floats, for an ordinary matrix product.
Atom MatMulNBits(NodeView& node) {
  enum Position : uint8_t { kInput, kCodes, kScales, kZeroPoints, kBias = 5 };
  node.Ignore("accuracy_level");  // It only permits less precision.
  RequireDefault(node, "weight_prepacked", 0);
  const int64_t bits = node.Int("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) Fail("bits is ", bits, ", but must be 2, 4 or 8");
  const int64_t depth = CountAttribute(node, "K");
  const int64_t columns = CountAttribute(node, "N");
  const int64_t block_size = CountAttribute(node, "block_size", 8);
  const Expr blocks = CeilDivide(depth, block_size);
  const Tensor x = StoredInput(node, kInput);
  RequireFloat(x);
  const DType wide = Widened(x.dtype());

  Tensor zero_points = TensorOf(node.builder(), 1 << (bits - 1), wide);
  if (node.HasInput(kZeroPoints)) {
    Tensor given = TensorInput(node, kZeroPoints);
    if (given.dtype() == DType::kUInt8) {
      const Expr bytes = CeilDivide(blocks * bits, 8);
      given = BitFields(given, bits).Reshaped({columns, bytes * (8 / bits)}).Part(1, 0, blocks);
    }
    zero_points = given.Reshaped({columns, blocks, 1}).As(wide);
  }
  const Tensor codes =
      BitFields(BytesInput(node, kCodes), bits).Reshaped({columns, blocks, block_size});
  const Tensor scales = TensorInput(node, kScales).Reshaped({columns, blocks, 1}).As(wide);
  const Tensor weights =
      ((codes.As(wide) - zero_points) * scales).Regrouped(2, {blocks * block_size});
  const Tensor product = MatrixProduct(x, weights.Part(1, 0, depth).Swapped(0, 1).As(x.dtype()));
  return node.HasInput(kBias) ? product + InputOfShape(node, kBias, {columns}) : product;
}

Atom DequantizePacked(NodeView& node) {
  const Exprs shape = ShapeAttribute(node, "shape");
  if (shape.empty()) Fail("shape is empty");
  return DecodeBlocks(node.String("format", ""), BytesInput(node, 0), shape)
      .As(DTypeFromCode(node.Int("output_dtype", 1)));
}

}  // namespace

Converters NarrowCodeConverters() {
  return {
      {"Pack", Pack},
      {"Unpack", Unpack},
      {"DequantizePacked", DequantizePacked},
      {"com.microsoft.MatMulNBits", Wide(MatMulNBits)},
  };
}

}  // namespace limber::compiler::onnx
