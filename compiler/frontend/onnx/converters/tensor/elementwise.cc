// ONNX's elementwise operators.

#include <cmath>
#include <limits>

#include "compiler/frontend/onnx/converters/operands.h"
#include "compiler/ops/common/support.h"
#include "compiler/ops/common/tensor.h"
#include "limber/value.h"
#include "vm/base/elements.h"

namespace limber::compiler::onnx {
namespace {

Convert Variadic(const char* operator_name) {
  return [=](NodeView& node) {
    const Atoms inputs = node.AllInputs();
    Atom result = inputs[0];
    for (size_t i = 1; i < inputs.size(); ++i)
      result = node.Call(operator_name, {result, inputs[i]});
    return result;
  };
}

Atom Mean(NodeView& node) {
  const Atom sum = Variadic("add")(node);
  return node.Call("divide", {sum, Number(sum, static_cast<double>(node.AllInputs().size()))});
}

Atom CastTo(NodeView& node, const NarrowType* narrow, DType dtype) {
  const int rounding = ChoiceAttribute(node, "round_mode", {"up", "down", "nearest"});
  const bool saturates = node.Flag("saturate", true);
  const Tensor x = TensorInput(node, 0);
  if (narrow != nullptr && narrow->is_power_of_two()) {
    // Rounding down keeps the exponent. The others first add to the fraction, which may carry.
    constexpr double kAdded[] = {0x7fffff, 0, 0x400000};
    return node.narrow().Converted(x, *narrow, saturates, kAdded[rounding]);
  }
  if (narrow != nullptr) return node.narrow().Converted(x, *narrow, saturates);
  // A narrow tensor may be held in this very dtype, but the result is an ordinary one.
  return node.narrow().TypeOf(x) != nullptr ? x.Apply("astype", {Atom::OfDType(dtype)})
                                            : x.As(dtype);
}

Atom Cast(NodeView& node) {
  const bool is_text = node.outlines().IsText(node.Input(0));
  if (is_text != OutlineFromCode(node.Int("to")).is_text)
    Fail("a cast between strings and numbers is not supported");
  if (is_text) return node.Input(0);
  const NarrowType* narrow = FindNarrowType(node.Int("to"));
  return CastTo(node, narrow, narrow != nullptr ? narrow->dtype : DTypeFromCode(node.Int("to")));
}

Atom CastLike(NodeView& node) {
  return CastTo(node, node.narrow().TypeOf(node.Input(1)), node.Input(1).dtype());
}

// Whether `tensor` is one constant, which `dtype` holds exactly.
bool IsExactIn(DType dtype, const Atom& tensor) {
  if (!tensor.IsConstant() || tensor.tensor().element_count() != 1) return false;
  const double value = LoadReal(tensor.dtype(), tensor.tensor().data(), 0);
  const Expr held = Real(dtype, value);
  return std::abs(value) < 0x1p53 &&
         value == (IsFloat(dtype) ? held->real : static_cast<double>(held->integer));
}

// A dtype that holds both operands of a power.
DType PowerDType(DType base, const Atom& exponent) {
  const DType other = exponent.dtype();
  if (other == base || IsExactIn(base, exponent)) return base;
  if (IsInteger(base) && IsInteger(other)) return DType::kInt64;
  return Widened(base) == DType::kFloat32 && Widened(other) == DType::kFloat32 ? DType::kFloat32
                                                                               : DType::kFloat64;
}

// The result has the dtype of the base, whatever the exponent's.
Atom Pow(NodeView& node) {
  const Tensor base = TensorInput(node, 0);
  const Tensor exponent = TensorInput(node, 1);
  const DType common = PowerDType(base.dtype(), exponent);
  return base.As(common).With("power", exponent.As(common)).As(base.dtype());
}

Atom Mod(NodeView& node) { return Direct(node.Flag("fmod", false) ? "mod" : "floor_mod", 2)(node); }

Atom BitShift(NodeView& node) {
  const std::string direction = node.String("direction", "");
  if (direction != "LEFT" && direction != "RIGHT") {
    Fail("the direction is \"", direction, "\", but must be LEFT or RIGHT");
  }
  return Direct(direction == "LEFT" ? "left_shift" : "right_shift", 2)(node);
}

Atom Reciprocal(NodeView& node) {
  return node.Call("divide", {Number(node.Input(0), 1), node.Input(0)});
}

Atom BitCast(NodeView& node) {
  const Atom& x = node.Input(0);
  const DType dtype = DTypeFromCode(node.Int("to"));
  if (ByteSize(dtype) != ByteSize(x.dtype())) Fail("the two dtypes must have the same width");
  // A bool is always the byte 0 or 1.
  if (dtype == DType::kBool) return Converted(node.builder(), x, dtype);
  return node.Call("memory.view", {x, Atom(), Atom::OfDType(dtype)});
}

Atom IsInf(NodeView& node) {
  const Atom& x = node.Input(0);
  Atom result = node.Call("isinf", {x});
  if (!node.Flag("detect_negative", true)) {
    result = node.Call("logical_and", {result, node.Call("greater", {x, Number(x, 0)})});
  }
  if (!node.Flag("detect_positive", true)) {
    result = node.Call("logical_and", {result, node.Call("less", {x, Number(x, 0)})});
  }
  return result;
}

Atom Clip(NodeView& node) {
  Atom x = node.Input(0);
  if (node.opset() < 11) {
    constexpr float kLargest = std::numeric_limits<float>::max();
    return node.Call("clip", {x, Atom::Float(node.Float("min", -kLargest)),
                              Atom::Float(node.Float("max", kLargest))});
  }
  if (node.HasInput(1)) x = node.Call("maximum", {x, node.Input(1)});
  if (node.HasInput(2)) x = node.Call("minimum", {x, node.Input(2)});
  return x;
}

}  // namespace

Converters ElementwiseConverters() {
  return {
      {"Identity", [](NodeView& node) { return node.Input(0); }, Takes::kAnything},
      {"Cast", Cast, Takes::kText},
      {"CastLike", CastLike},
      {"Add", Direct("add", 2)},
      {"Sub", Direct("subtract", 2)},
      {"Mul", Direct("multiply", 2)},
      {"Div", Direct("divide", 2)},
      {"Pow", Pow},
      {"Mod", Mod},
      {"Min", Variadic("minimum")},
      {"Max", Variadic("maximum")},
      {"Sum", Wide(Variadic("add"))},
      {"Mean", Wide(Mean)},
      {"Equal", Direct("equal", 2), Takes::kText},
      {"Less", Direct("less", 2)},
      {"LessOrEqual", Direct("less_equal", 2)},
      {"Greater", Direct("greater", 2)},
      {"GreaterOrEqual", Direct("greater_equal", 2)},
      {"And", Direct("logical_and", 2)},
      {"Or", Direct("logical_or", 2)},
      {"Xor", Direct("logical_xor", 2)},
      {"Not", Direct("logical_not", 1)},
      {"BitwiseAnd", Direct("bitwise_and", 2)},
      {"BitwiseOr", Direct("bitwise_or", 2)},
      {"BitwiseXor", Direct("bitwise_xor", 2)},
      {"BitwiseNot", Direct("bitwise_not", 1)},
      {"BitShift", BitShift},
      {"Where", Direct("where", 3), Takes::kMovedText},
      {"Clip", Clip},
      {"Neg", Direct("negative", 1)},
      {"Abs", Direct("abs", 1)},
      {"Sign", Direct("sign", 1)},
      {"Reciprocal", Reciprocal},
      {"Floor", Direct("floor", 1)},
      {"Ceil", Direct("ceil", 1)},
      {"Round", Direct("round", 1)},
      {"IsNaN", Direct("isnan", 1)},
      {"IsInf", IsInf},
      {"Sqrt", Direct("sqrt", 1)},
      {"Exp", Direct("exp", 1)},
      {"Log", Direct("log", 1)},
      {"Log1p", Direct("log1p", 1)},
      {"Expm1", Direct("expm1", 1)},
      {"BitCast", BitCast},
      {"Erf", Direct("erf", 1)},
      {"Sin", Direct("sin", 1)},
      {"Cos", Direct("cos", 1)},
      {"Tan", Direct("tan", 1)},
      {"Asin", Direct("asin", 1)},
      {"Acos", Direct("acos", 1)},
      {"Atan", Direct("atan", 1)},
      {"Sinh", Direct("sinh", 1)},
      {"Cosh", Direct("cosh", 1)},
      {"Tanh", Direct("tanh", 1)},
      {"Asinh", Direct("asinh", 1)},
      {"Acosh", Direct("acosh", 1)},
      {"Atanh", Direct("atanh", 1)},
  };
}

}  // namespace limber::compiler::onnx
