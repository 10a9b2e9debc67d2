// ONNX's operators that make a tensor from attributes, a shape or bounds.

#include "compiler/frontend/onnx/converters/operands.h"
#include "compiler/ops/common/support.h"
#include "limber/value.h"
#include "vm/base/elements.h"

namespace limber::compiler::onnx {
namespace {

// A constant from a number, or from a tuple of them.
Atom FromNumbers(const Atom& given, DType dtype) {
  const bool is_list = given.Is(Atom::Kind::kTuple);
  const Atoms numbers = is_list ? given.fields() : Atoms{given};
  Atom constant = NewConstant(dtype, std::vector<int64_t>(is_list ? 1 : 0, std::ssize(numbers)));
  void* data = constant.tensor().data();
  for (int64_t i = 0; i < std::ssize(numbers); ++i) {
    if (IsFloat(dtype)) {
      StoreReal(dtype, data, i, numbers[i].real());
    } else {
      StoreInteger(dtype, data, i, numbers[i].integer());
    }
  }
  return constant;
}

Atom Constant(NodeView& node) {
  for (const char* name : {"value", "value_string", "value_strings"}) {
    if (const auto tensor = node.FindAttribute(name, Atom::Kind::kConstant)) return *tensor;
  }
  for (const auto& [name, dtype] : {std::pair<std::string, DType>{"value_int", DType::kInt64},
                                    {"value_float", DType::kFloat32}}) {
    std::optional<Atom> given = node.FindAttribute(name, Atom::Kind::kScalar);
    if (!given) given = node.FindAttribute(name + "s", Atom::Kind::kTuple);
    if (given) return FromNumbers(*given, dtype);
  }
  Fail("only a dense tensor is supported as the value");
}

Atom ConstantOfShape(NodeView& node) {
  const Atom value = node.FindAttribute("value", Atom::Kind::kConstant)
                         .value_or(Atom::Constant(Real(DType::kFloat32, 0)));
  return node.Call("full", {Atom::Shape(node.InputSizes(0)), Reshape(node.builder(), value, {})});
}

// How many of a range's values come before its limit. Unlike a signed one, an unsigned distance
// cannot overflow.
Tensor CountIntegers(const Tensor& start, const Tensor& limit, const Tensor& step) {
  const Tensor rises = step > 0;
  const Tensor low = Where(rises, start, limit);
  const Tensor high = Where(rises, limit, start);
  const Tensor stride = step.Apply("abs").As(DType::kUInt64).AtLeast(1);
  const Tensor count = (high.As(DType::kUInt64) - low.As(DType::kUInt64) - 1) / stride + 1;
  return Where(low < high, count.AtMost(Expr(kBeyondAnySize)), 0);
}

// The length is computed by tensor operators too.
Atom RangeOfData(NodeView& node) {
  const DType dtype = node.Input(0).dtype();
  const DType wide = IsFloat(dtype) ? DType::kFloat64 : DType::kInt64;
  const auto operand = [&](int position) {
    return TensorInput(node, position).Reshaped({}).As(wide);
  };
  const Tensor start = operand(0);
  const Tensor limit = operand(1);
  const Tensor step = operand(2);
  node.builder().Require(Equal(node.IntegersOf(step.Equals(0).As(DType::kInt64))[0], 0),
                         "the step of a range cannot be 0");
  const Tensor count = IsFloat(dtype) ? ((limit - start) / step).Apply("ceil").AtLeast(0)
                                      : CountIntegers(start, limit, step);
  return (Positions(node.builder(), count.AsSize()).As(wide) * step + start).As(dtype);
}

// An operand of Range as a scalar, if it is a constant or is made of sizes.
std::optional<Atom> KnownBound(NodeView& node, int position) {
  const Atom& bound = node.Input(position);
  if (IsFloat(bound.dtype())) {
    if (!bound.IsConstant() || bound.rank() > 0) return std::nullopt;
    return Atom::Float(LoadReal(bound.dtype(), bound.tensor().data(), 0));
  }
  if (!node.TrackedInput(position)) return std::nullopt;
  const Expr value = node.InputInteger(position);
  const int64_t literal = value.AsInteger().value_or(0);
  if (literal <= -kBeyondAnySize || literal >= kBeyondAnySize) return std::nullopt;
  return Atom::Scalar(value);
}

Atom Range(NodeView& node) {
  node.Ignore("stash_type");  // It asks for at most the float64 in which ranges are computed.
  Atoms arguments;
  for (int position = 0; position < 3; ++position) {
    const std::optional<Atom> bound = KnownBound(node, position);
    if (!bound) return RangeOfData(node);
    arguments.push_back(*bound);
  }
  arguments.push_back(Atom::OfDType(node.Input(0).dtype()));
  return node.Call("arange", arguments);
}

Atom EyeLike(NodeView& node) {
  const Atom& x = node.Input(0);
  if (x.rank() != 2) Fail("the input must be a matrix");
  const std::optional<Atom> code = node.FindAttribute("dtype", Atom::Kind::kScalar);
  return node.Call("eye", {Atom::Scalar(x.shape()[0]), Atom::Scalar(x.shape()[1]),
                           Atom::Scalar(node.Int("k", 0)),
                           Atom::OfDType(code ? DTypeFromCode(code->integer()) : x.dtype())});
}

}  // namespace

Converters CreationConverters() {
  return {{"Constant", Constant},
          {"ConstantOfShape", ConstantOfShape},
          {"Range", Range},
          {"EyeLike", EyeLike}};
}

}  // namespace limber::compiler::onnx
