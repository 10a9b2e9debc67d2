// Numbers that share bytes.

#include <algorithm>
#include <bit>
#include <optional>
#include <vector>

#include "compiler/ops/common/support.h"
#include "compiler/ops/families.h"

namespace limber::compiler {
namespace {

Expr Field(const Expr& byte, const Expr& shift, int64_t bits) {
  if (bits == 8) return byte;
  return And(Apply(ExprKind::kShiftRight, {byte, Cast(DType::kUInt8, shift)}), (1 << bits) - 1);
}

Expr Raised(const Expr& value, int64_t shift) {
  return shift == 0 ? value : Apply(ExprKind::kShiftLeft, {value, shift});
}

// Codes of 1 to 7 bits along an axis. A group of them fills a whole number of bytes. Each code is
// cut into parts of 4, 2 and 1 bits, and the group holds one part of all its codes after another.
struct SharedBytes {
  struct Part {
    int64_t bits;
    int64_t lower_bits;
    int64_t first_byte;  // Within the group.

    int64_t in_byte() const { return 8 / bits; }
  };

  explicit SharedBytes(const Atoms& arguments)
      : data(arguments[0]), axis(NormalizeAxis(arguments[2].integer(), data.rank())) {
    const int64_t bits = arguments[1].integer();
    if (data.dtype() != DType::kUInt8) Fail("the data must be uint8");
    if (bits < 1 || bits > 7) Fail("bits is ", bits, ", but must be from 1 to 7");
    group = 8 >> std::countr_zero(static_cast<unsigned>(bits));
    group_bytes = group * bits / 8;
    for (const int64_t part : {4, 2, 1}) {
      const int64_t lower = bits & -(2 * part);
      if ((bits & part) != 0) parts.push_back({part, lower, lower * group / 8});
    }
  }

  Expr BytesFor(const Expr& count) const { return CeilDivide(count, group) * group_bytes; }
  Expr Read(const Element& at, const Expr& position) const {
    Exprs index = at.index;
    index[axis] = position;
    return at.read(data, index);
  }
  Type WithSize(const Expr& size) const {
    Exprs shape = data.shape();
    shape[axis] = Simplify(size);
    return Type::Tensor(DType::kUInt8, shape);
  }

  const Atom& data;
  int axis;
  int64_t group;
  int64_t group_bytes;
  std::vector<Part> parts;
};

Type InferSplitBytes(Builder& builder, const Atoms& arguments) {
  const SharedBytes layout(arguments);
  const Expr count = RequireSizes(builder, {IndexValue(arguments[3].scalar())})[0];
  const Expr& bytes = layout.data.shape()[layout.axis];
  builder.Require(Equal(layout.BytesFor(count), bytes), "{0} codes do not fill {1} bytes", count,
                  bytes);
  return layout.WithSize(count);
}

Expr SplitBytesElement(const Element& at) {
  const SharedBytes layout(at.arguments);
  const Expr& position = at.index[layout.axis];
  std::optional<Expr> code;
  for (const SharedBytes::Part& part : layout.parts) {
    const Expr within = part.in_byte() == layout.group
                            ? 0
                            : FloorDivide(FloorModulo(position, layout.group), part.in_byte());
    const Expr byte = layout.Read(
        at, FloorDivide(position, layout.group) * layout.group_bytes + part.first_byte + within);
    const Expr bits = Raised(
        Field(byte, FloorModulo(position, part.in_byte()) * part.bits, part.bits), part.lower_bits);
    code = code ? Or(*code, bits) : bits;
  }
  return *code;
}

Type InferJoinBytes(Builder& /*builder*/, const Atoms& arguments) {
  const SharedBytes layout(arguments);
  return layout.WithSize(layout.BytesFor(layout.data.shape()[layout.axis]));
}

Expr JoinBytesElement(const Element& at) {
  const SharedBytes layout(at.arguments);
  const Expr& count = layout.data.shape()[layout.axis];
  const bool is_full = Simplify(FloorModulo(count, layout.group)).IsLiteral(0);
  const Expr first = FloorDivide(at.index[layout.axis], layout.group_bytes) * layout.group;
  const Expr within = Simplify(FloorModulo(at.index[layout.axis], layout.group_bytes));
  const Expr zero = Integer(DType::kUInt8, 0);
  std::optional<Expr> result;
  for (const SharedBytes::Part& part : layout.parts) {
    Expr byte = zero;
    for (int64_t i = 0; i < part.in_byte(); ++i) {
      const Expr position = first + (within - part.first_byte) * part.in_byte() + i;
      const Expr code =
          ValueOr(is_full ? Boolean(true) : Less(position, count), layout.Read(at, position), zero);
      byte = Or(byte, Raised(Field(code, part.lower_bits, part.bits), i * part.bits));
    }
    result = result ? IfThenElse(Less(within, part.first_byte), *result, byte) : byte;
  }
  return *result;
}

// Where one part of each number lies in a block. A run of bytes gives the lowest bits of all its
// bytes, then their next bits, and so on.
struct BlockField {
  int64_t offset;
  int64_t bits;
  int64_t run;

  Expr Byte(const Expr& number) const {
    return offset + FloorDivide(number, run * 8 / bits) * run + FloorModulo(number, run);
  }
  Expr Shift(const Expr& number) const {
    return FloorModulo(FloorDivide(number, run), 8 / bits) * bits;
  }
};

std::vector<BlockField> BlockFields(const Atoms& arguments) {
  const std::vector<int64_t> numbers = arguments[2].integers();
  if (numbers.empty() || numbers.size() % 3 != 0)
    Fail("each field needs an offset, bits and a run");
  std::vector<BlockField> fields;
  for (size_t i = 0; i < numbers.size(); i += 3)
    fields.push_back({numbers[i], numbers[i + 1], numbers[i + 2]});
  return fields;
}

Type InferReadBlocks(Builder& /*builder*/, const Atoms& arguments) {
  constexpr int64_t kLargest = 1 << 20;
  const Atom& data = arguments[0];
  const int64_t size = data.rank() < 2 ? 0 : data.shape().back().AsInteger().value_or(0);
  const int64_t count = arguments[1].integer();
  if (data.dtype() != DType::kUInt8 || std::min(size, count) < 1 ||
      std::max(size, count) > kLargest)
    Fail("needs blocks of uint8, with a size and a count from 1 to ", kLargest);
  int64_t total = 0;
  for (const auto& [offset, bits, run] : BlockFields(arguments)) {
    if (bits < 1 || 8 % bits != 0 || run < 1 || run > size || offset < 0 || offset > size ||
        CeilDivide(count, run * 8 / bits)->integer * run > size - offset) {
      Fail("a field must have 1, 2, 4 or 8 bits, and lie within its block");
    }
    total += bits;
  }
  const DType dtype = arguments[3].dtype();
  if (dtype == DType::kBool || ByteSize(dtype) > 2 || total > int64_t{8} * ByteSize(dtype))
    Fail("out_dtype must be a number of 8 or 16 bits that holds the fields");
  Exprs shape(data.shape().begin(), data.shape().end() - 1);
  shape.back() = Simplify(shape.back() * count);
  return Type::Tensor(dtype, shape);
}

Expr ReadBlocksElement(const Element& at) {
  const int64_t count = at.arguments[1].integer();
  const DType word = ByteSize(*at.type.dtype) == 1 ? DType::kUInt8 : DType::kUInt16;
  const Expr number = FloorModulo(at.index.back(), count);
  Exprs index = at.index;
  index.back() = FloorDivide(index.back(), count);
  index.emplace_back(0);
  Expr value = Integer(word, 0);
  int64_t lower_bits = 0;
  for (const BlockField& field : BlockFields(at.arguments)) {
    index.back() = field.Byte(number);
    const Expr bits = Field(at.read(at.arguments[0], index), field.Shift(number), field.bits);
    value = Or(value, Raised(Cast(word, bits), lower_bits));
    lower_bits += field.bits;
  }
  return word == at.type.dtype ? value : Reinterpret(*at.type.dtype, value);
}

}  // namespace

Operators BitFieldOperators() {
  using enum Parameter::Kind;
  const Parameter data = TensorParameter("data");
  const Parameter bits = {"bits", kInteger};
  const Parameter axis = {"axis", kInteger};
  return {
      {.name = "quantized.split_bytes",
       .summary = "Cuts the bytes along an axis into count codes of 1 to 7 bits, lowest first. "
                  "Unless bits divides 8, "
                  "each group of codes is stored in parts of 4, 2 and 1 bits.",
       .parameters = {data, bits, axis, {"count", kScalar}},
       .infer = InferSplitBytes,
       .pattern = Pattern::kMovement,
       .element = SplitBytesElement},
      {.name = "quantized.join_bytes",
       .summary = "The reverse of split_bytes. It keeps the low bits of each code.",
       .parameters = {data, bits, axis},
       .infer = InferJoinBytes,
       .element = JoinBytesElement},
      {.name = "quantized.read_blocks",
       .summary = "Reads count numbers from each row of bytes, and joins the rows. fields has an "
                  "offset, bits and a run for each part of a number, lowest first. "
                  "A run of bytes gives the lowest bits of all its bytes, then their next bits, "
                  "and so on.",
       .parameters = {data,
                      {"count", kInteger},
                      {"fields", kIntegers},
                      {"out_dtype", kDType, Atom::OfDType(DType::kUInt8)}},
       .infer = InferReadBlocks,
       .pattern = Pattern::kMovement,
       .element = ReadBlocksElement},
  };
}

}  // namespace limber::compiler
