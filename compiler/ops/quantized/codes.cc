// Tensors that are held as codes. These operators stay whole until they are fused, so that passes
// can find the codes behind a product's operands.

#include <vector>

#include "compiler/ir/arith/printer.h"
#include "compiler/ops/common/broadcast.h"
#include "compiler/ops/common/support.h"
#include "compiler/ops/families.h"

namespace limber::compiler {
namespace {

using Kind = Parameter::Kind;

enum Argument : uint8_t { kCodes, kScale, kZeroPoint, kBlocks, kOutDType };

// The number of blocks along each axis, or with `index`, which of them it is in.
Exprs InBlocks(const Atoms& arguments, Exprs values, Expr (*divide)(const Expr&, const Expr&)) {
  if (arguments[kBlocks].IsNone()) return values;
  const std::vector<int64_t> blocks = arguments[kBlocks].integers();
  if (blocks.size() != values.size())
    Fail("blocks needs a size for each of ", values.size(), " axes");
  for (size_t axis = 0; axis < values.size(); ++axis) {
    if (blocks[axis] < 1 || blocks[axis] > kBeyondAnySize)
      Fail("a block cannot have the size ", blocks[axis]);
    values[axis] = Simplify(divide(values[axis], blocks[axis]));
  }
  return values;
}

Type InferDecode(Builder& builder, const Atoms& arguments) {
  const Exprs counts = InBlocks(arguments, arguments[kCodes].shape(), CeilDivide);
  for (const Argument which : {kScale, kZeroPoint}) {
    if (!arguments[which].IsNone()) RequireBroadcastsTo(builder, arguments[which].shape(), counts);
  }
  const DType dtype = arguments[kOutDType].dtype();
  const bool is_exact =
      IsInteger(dtype) && IsInteger(arguments[kCodes].dtype()) && arguments[kScale].IsNone() &&
      (arguments[kZeroPoint].IsNone() || IsInteger(arguments[kZeroPoint].dtype()));
  if (!IsFloat(dtype) && !is_exact)
    Fail("out_dtype must be a float, unless the operands are integers and there is no scale");
  return Type::Tensor(dtype, arguments[kCodes].shape());
}

Expr DecodedElement(const Element& at) {
  const Atoms& arguments = at.arguments;
  const Exprs counts = InBlocks(arguments, arguments[kCodes].shape(), CeilDivide);
  const Exprs block = InBlocks(arguments, at.index, FloorDivide);
  const auto read = [&](Argument which) {
    return at.read(arguments[which], BroadcastIndex(arguments[which].shape(), counts, block));
  };
  const DType dtype = *at.type.dtype;
  const bool has_scale = !arguments[kScale].IsNone();
  const DType wide =
      has_scale && arguments[kScale].dtype() == DType::kFloat64 ? DType::kFloat64 : Widened(dtype);
  Expr value = at.read(arguments[kCodes], at.index);
  if (!arguments[kZeroPoint].IsNone()) {
    const Expr zero = read(kZeroPoint);
    const DType exact =
        IsFloat(dtype) && IsInteger(value->dtype) && IsInteger(zero->dtype) ? DType::kInt32 : wide;
    value = Cast(exact, value) - Cast(exact, zero);
  }
  return Cast(dtype, has_scale ? Cast(wide, value) * Cast(wide, read(kScale)) : value);
}

// Fields of `bits` bits that share bytes along an axis, lowest first.
struct Fields {
  explicit Fields(const Atoms& arguments)
      : data(arguments[0]),
        bits(arguments[1].integer()),
        axis(NormalizeAxis(arguments[2].integer(), data.rank())) {
    if (data.dtype() != DType::kUInt8) Fail("the data must be uint8");
    if (bits != 1 && bits != 2 && bits != 4) Fail("bits is ", bits, ", but must be 1, 2 or 4");
  }

  int64_t in_byte() const { return 8 / bits; }
  Expr mask() const { return (1 << bits) - 1; }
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
  int64_t bits;
  int axis;
};

Type InferSplit(Builder& builder, const Atoms& arguments) {
  const Fields fields(arguments);
  const Expr count = RequireSizes(builder, {IndexValue(arguments[3].scalar())})[0];
  const Expr& bytes = fields.data.shape()[fields.axis];
  builder.Require(Equal(CeilDivide(count, fields.in_byte()), bytes),
                  "{0} codes do not fill {1} bytes", count, bytes);
  return fields.WithSize(count);
}

Expr SplitElement(const Element& at) {
  const Fields fields(at.arguments);
  const Expr& position = at.index[fields.axis];
  const Expr shift = Cast(DType::kUInt8, FloorModulo(position, fields.in_byte()) * fields.bits);
  const Expr byte = fields.Read(at, FloorDivide(position, fields.in_byte()));
  return And(Apply(ExprKind::kShiftRight, {byte, shift}), fields.mask());
}

Type InferJoin(Builder& /*builder*/, const Atoms& arguments) {
  const Fields fields(arguments);
  return fields.WithSize(CeilDivide(fields.data.shape()[fields.axis], fields.in_byte()));
}

Expr JoinedElement(const Element& at) {
  const Fields fields(at.arguments);
  const Expr& count = fields.data.shape()[fields.axis];
  const bool is_full = Simplify(FloorModulo(count, fields.in_byte())).IsLiteral(0);
  Expr byte = Integer(DType::kUInt8, 0);
  for (int64_t i = 0; i < fields.in_byte(); ++i) {
    const Expr position = at.index[fields.axis] * fields.in_byte() + i;
    const Expr field = ValueOr(is_full ? Boolean(true) : Less(position, count),
                               fields.Read(at, position), Integer(DType::kUInt8, 0));
    byte = Or(byte, Apply(ExprKind::kShiftLeft, {And(field, fields.mask()), i * fields.bits}));
  }
  return byte;
}

}  // namespace

Operators CodeOperators() {
  const Parameter bits = {"bits", Kind::kInteger};
  return {
      {.name = "quantized.decode",
       .summary = "(codes - zero_point) * scale. blocks has a size for each axis, and then the "
                  "scale and the zero point broadcast against the blocks instead of the codes.",
       .parameters = {TensorParameter("codes"),
                      OptionalParameter("scale", Kind::kTensor),
                      OptionalParameter("zero_point", Kind::kTensor),
                      OptionalParameter("blocks", Kind::kIntegers),
                      {"out_dtype", Kind::kDType, Atom::OfDType(DType::kFloat32)}},
       .infer = InferDecode,
       .pattern = Pattern::kElementwise,
       .element = DecodedElement},
      {.name = "quantized.split_bytes",
       .summary = "Cuts the bytes along an axis into count codes of 1, 2 or 4 bits, lowest first.",
       .parameters =
           {TensorParameter("data"), bits, {"axis", Kind::kInteger}, {"count", Kind::kScalar}},
       .infer = InferSplit,
       .pattern = Pattern::kMovement,
       .element = SplitElement},
      {.name = "quantized.join_bytes",
       .summary = "The reverse of split_bytes. It keeps the low bits of each code.",
       .parameters = {TensorParameter("data"), bits, {"axis", Kind::kInteger}},
       .infer = InferJoin,
       .element = JoinedElement},
  };
}

}  // namespace limber::compiler
