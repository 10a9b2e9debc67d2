// Neural network layers: activations and softmax.

#include <numbers>
#include <string>
#include <utility>

#include "compiler/ops/common/support.h"
#include "compiler/ops/families.h"
#include "compiler/ops/tensor/elementwise.h"

namespace limber::compiler {
namespace {

using Kind = Parameter::Kind;
using enum ExprKind;

Expr Scaled(const Expr& x, double factor) { return x * Real(x->dtype, factor); }

Expr Gelu(const Exprs& x) {
  return Scaled(x[0], 0.5) * (1 + Apply(kErf, {Scaled(x[0], 1 / std::numbers::sqrt2)}));
}

// (1 + tanh(u)) / 2 is sigmoid(2 * u), which does not cancel where u is negative.
Expr GeluTanh(const Exprs& x) {
  const Expr cubic = x[0] + Scaled(x[0] * x[0] * x[0], 0.044715);
  return x[0] * Sigmoid(Scaled(cubic, 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi));
}

Expr Selu(const Exprs& x) {
  const Expr below = Scaled(Expm1(x[0]), 1.6732632423543772);
  return Scaled(Select(Less(0, x[0]), x[0], below), 1.0507009873554805);
}

Expr Softplus(const Exprs& x) {
  const Expr scaled = x[0] * x[1];
  return Select(Less(x[2], scaled), x[0], Apply(kLog1p, {Apply(kExp, {scaled})}) / x[1]);
}

Operator Activation(std::string name, std::string summary, const Formula& formula,
                    std::vector<Parameter> attributes = {}) {
  attributes.insert(attributes.begin(), TensorParameter("data"));
  return Elementwise(std::move(name), std::move(summary), std::move(attributes), formula);
}

// The data less its greatest element, so that no exponential overflows.
Atom Shifted(Builder& builder, const Atom& data, const Atom& axis) {
  RequireFloat(data);
  const Atom x = Widen(builder, data);
  return builder.Call("subtract", {x, builder.Call("max", {x, axis, Atom::Bool(true)})});
}

Atom Softmax(Builder& builder, const Atoms& arguments) {
  const Atom weights = builder.Call("exp", {Shifted(builder, arguments[0], arguments[1])});
  const Atom total = builder.Call("sum", {weights, arguments[1], Atom::Bool(true)});
  const Atom scale = builder.Call("divide", {ScalarTensor(builder, 1, total.dtype()), total});
  return Converted(builder, builder.Call("multiply", {weights, scale}), arguments[0].dtype());
}

// The greatest element's term, 1, stays out of the sum, where it would round a small loss to 0.
Atom LogSoftmax(Builder& builder, const Atoms& arguments) {
  const Atom shifted = Shifted(builder, arguments[0], arguments[1]);
  const auto sum = [&](const Atom& terms) {
    return builder.Call("sum", {terms, arguments[1], Atom::Bool(true)});
  };
  const Atom zero = ScalarTensor(builder, 0, shifted.dtype());
  const Atom is_greatest = builder.Call("equal", {shifted, zero});
  const Atom lesser =
      sum(builder.Call("where", {is_greatest, zero, builder.Call("exp", {shifted})}));
  const Atom ties = builder.Call("subtract", {sum(Converted(builder, is_greatest, shifted.dtype())),
                                              ScalarTensor(builder, 1, shifted.dtype())});
  const Atom logarithm = builder.Call("log1p", {builder.Call("add", {lesser, ties})});
  return Converted(builder, builder.Call("subtract", {shifted, logarithm}), arguments[0].dtype());
}

Atom Prelu(Builder& builder, const Atoms& arguments) {
  const Atom& x = arguments[0];
  RequireFloat(x);
  RequireSameDType(x, arguments[1]);
  const Atom slope = PerChannel(builder, arguments[1], x, arguments[2]);
  const Atom is_negative = builder.Call("less", {x, ScalarTensor(builder, 0, x.dtype())});
  return builder.Call("where", {is_negative, builder.Call("multiply", {x, slope}), x});
}

Atom Dropout(Builder& builder, const Atoms& arguments) {
  return Atom::Tuple({arguments[0], builder.Call("ones_like", {arguments[0]})});
}

}  // namespace

Operators NeuralNetworkOperators() {
  const Parameter data = TensorParameter("data");
  return {
      Activation("nn.relu", "max(x, 0).", [](const Exprs& x) { return Max(x[0], 0); }),
      Activation("nn.relu6", "min(max(x, 0), 6).",
                 [](const Exprs& x) { return Min(Max(x[0], 0), 6); }),
      Activation("nn.leakyrelu", "x, times alpha where it is negative.",
                 OnFloats([](const Exprs& x) { return Select(Less(x[0], 0), x[0] * x[1], x[0]); }),
                 {{"alpha", Kind::kFloat, Atom::Float(0.01)}}),
      Activation("nn.gelu", "x times the normal distribution function of x.", OnFloats(Gelu)),
      Activation("nn.gelu_tanh", "The approximation of gelu by tanh.", OnFloats(GeluTanh)),
      Activation("nn.silu", "x * sigmoid(x).",
                 OnFloats([](const Exprs& x) { return x[0] * Sigmoid(x[0]); })),
      Activation("nn.selu", "The scaled exponential linear unit.", OnFloats(Selu)),
      Activation(
          "nn.softplus", "log(1 + exp(beta * x)) / beta, or x beyond the threshold.",
          OnFloats(Softplus),
          {{"beta", Kind::kFloat, Atom::Float(1)}, {"threshold", Kind::kFloat, Atom::Float(20)}}),
      {.name = "nn.softmax",
       .summary = "Exponentials that sum to 1 along an axis.",
       .parameters = {data, AxisParameter(-1)},
       .compose = Softmax},
      {.name = "nn.log_softmax",
       .summary = "The logarithm of softmax.",
       .parameters = {data, AxisParameter(-1)},
       .compose = LogSoftmax},
      {.name = "nn.prelu",
       .summary = "x, times its channel's alpha where it is negative.",
       .parameters = {data, TensorParameter("alpha"), AxisParameter(1)},
       .compose = Prelu},
      {.name = "nn.dropout",
       .summary = "Dropout as at inference: the data unchanged, and a mask of ones.",
       .parameters = {data, {"rate", Kind::kFloat, Atom::Float(0.5)}},
       .compose = Dropout},
  };
}

}  // namespace limber::compiler
