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

Atom DequantizePacked(NodeView& node) {
  const Exprs shape = ShapeAttribute(node, "shape");
  if (shape.empty()) Fail("shape is empty");
  const std::string name = node.String("format", "");
  constexpr std::string_view kFamily = "gguf:";
  const BlockFormat* format =
      name.starts_with(kFamily) ? FindBlockFormat(name.substr(kFamily.size())) : nullptr;
  if (format == nullptr) Fail("the format \"", name, "\" is not supported");
  return format->Read(BytesInput(node, 0), shape)
      .Decoded(DType::kFloat32)
      .Reshaped(shape)
      .As(DTypeFromCode(node.Int("output_dtype", 1)));
}

}  // namespace

Converters NarrowCodeConverters() {
  return {
      {"Pack", Pack},
      {"Unpack", Unpack},
      {"DequantizePacked", DequantizePacked},
  };
}

}  // namespace limber::compiler::onnx
