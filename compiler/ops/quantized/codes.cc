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

enum Argument : uint8_t { kCodes, kScale, kZeroPoint, kBlocks, kOutDType, kOffset };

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
  for (const Argument which : {kScale, kZeroPoint, kOffset}) {
    if (!arguments[which].IsNone()) RequireBroadcastsTo(builder, arguments[which].shape(), counts);
  }
  if (arguments[kScale].IsNone() && !arguments[kOffset].IsNone()) Fail("an offset needs a scale");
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
  if (has_scale) value = Cast(wide, value) * Cast(wide, read(kScale));
  return Cast(dtype, arguments[kOffset].IsNone() ? value : value + Cast(wide, read(kOffset)));
}

}  // namespace

Operators CodeOperators() {
  return {
      {.name = "quantized.decode",
       .summary = "(codes - zero_point) * scale + offset. blocks has a size for each axis, and "
                  "then the other operands broadcast against the blocks instead of the codes.",
       .parameters = {TensorParameter("codes"),
                      OptionalParameter("scale", Kind::kTensor),
                      OptionalParameter("zero_point", Kind::kTensor),
                      OptionalParameter("blocks", Kind::kIntegers),
                      {"out_dtype", Kind::kDType, Atom::OfDType(DType::kFloat32)},
                      OptionalParameter("offset", Kind::kTensor)},
       .infer = InferDecode,
       .pattern = Pattern::kElementwise,
       .element = DecodedElement},
  };
}

}  // namespace limber::compiler
