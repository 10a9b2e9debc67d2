// Elementwise operators. Operands are promoted to the result's dtype, or to float32 if that is a
// 16-bit float.

#include <utility>

#include "compiler/frontend/torch/converters/converter.h"

namespace limber::compiler::torch {
namespace {

Tensor Promoted(NodeView& node, Key key) { return node.Input(key, Widened(node.dtype())); }

// Bools have no arithmetic, so they count as bytes.
Tensor Counted(const Tensor& x) { return x.dtype() == DType::kBool ? x.As(DType::kUInt8) : x; }

Convert Unary(const char* name) {
  return [=](NodeView& node) -> Atom { return Counted(Promoted(node, 0)).Apply(name); };
}

Convert Binary(const char* name) {
  return [=](NodeView& node) -> Atom {
    const Tensor first = Promoted(node, 0);
    return first.With(name, Promoted(node, 1));
  };
}

Convert Test(const char* name) {
  return [=](NodeView& node) -> Atom { return node.Input(0).Apply(name); };
}

Convert Comparison(const char* name) {
  return [=](NodeView& node) -> Atom {
    const DType common = node.CommonDType(0, 1);
    const Tensor first = Counted(node.Input(0, common));
    return first.With(name, Counted(node.Input(1, common)));
  };
}

// first + alpha * second, or the difference.
Convert Sum(const char* name, int first, int second) {
  return [=](NodeView& node) -> Atom {
    const Tensor left = Counted(Promoted(node, first));
    Tensor right = Counted(Promoted(node, second));
    const Atom alpha = node.Get("alpha");
    if (!alpha.IsNone() && !alpha.scalar().IsLiteral(1))
      right = right * Counted(Promoted(node, "alpha"));
    return left.With(name, right);
  };
}

// A float's remainder is exact, and its quotient is not: 1 // 0.1 is 9.
Tensor FloorQuotient(const Tensor& a, const Tensor& b) {
  if (!IsFloat(a.dtype())) return a.With("floor_divide", b);
  const Tensor rest = a.With("mod", b);
  const Tensor toward_zero = ((a - rest) / b).Apply("round");
  const Tensor steps_down = rest.With("not_equal", 0) & ((b < 0) ^ (rest < 0));
  return Where(b.Equals(0), a / b, toward_zero - steps_down.As(a.dtype()));
}

Convert Quotient(const char* implied_mode) {
  return [=](NodeView& node) -> Atom {
    const Tensor a = Promoted(node, 0);
    const Tensor b = Promoted(node, 1);
    const std::string mode = node.Has("rounding_mode") ? node.Text("rounding_mode") : implied_mode;
    if (mode == "floor") return FloorQuotient(a, b);
    return mode == "trunc" ? (a / b).Apply("trunc") : a / b;
  };
}

Atom Remainder(NodeView& node) {
  const Tensor a = Promoted(node, 0);
  const Tensor b = Promoted(node, 1);
  if (!IsFloat(a.dtype())) return a % b;
  const Tensor rest = a.With("mod", b);
  return Where(rest.With("not_equal", 0) & ((b < 0) ^ (rest < 0)), rest + b, rest);
}

// As in PyTorch, the common exponents need no pow.
Atom Pow(NodeView& node) {
  const Tensor base = Counted(Promoted(node, 0));
  const Atom given = node.Get(1);
  const bool is_literal = given.Is(Atom::Kind::kScalar) && (given.scalar().Is(ExprKind::kReal) ||
                                                            given.scalar().Is(ExprKind::kInteger));
  if (is_literal && IsFloat(base.dtype())) {
    const double exponent = given.real();
    if (exponent == 3) return base * base * base;
    if (exponent == -0.5) return base.Apply("rsqrt");
    return base.Power(exponent);
  }
  return base.With("power", Counted(Promoted(node, 1)));
}

Convert Clamp(Key lowest, Key highest) {
  return [=](NodeView& node) -> Atom {
    Tensor x = Promoted(node, 0);
    if (node.Has(lowest)) x = x.AtLeast(Promoted(node, lowest));
    return node.Has(highest) ? x.AtMost(Promoted(node, highest)) : x;
  };
}

Convert Choice(int condition, int if_true, int if_false) {
  return [=](NodeView& node) -> Atom {
    const Tensor mask = node.Input(condition, DType::kBool);
    const Tensor chosen = node.Input(if_true, node.dtype());
    return Where(mask, chosen, node.Input(if_false, node.dtype()));
  };
}

Atom Reciprocal(NodeView& node) {
  const Tensor x = Promoted(node, 0);
  return Tensor(node.builder(), Number(x, 1)) / x;
}

Atom Gelu(NodeView& node) {
  return Unary(node.Text("approximate") == "tanh" ? "nn.gelu_tanh" : "nn.gelu")(node);
}

Atom LeakyRelu(NodeView& node) {
  return Promoted(node, 0).Apply("nn.leakyrelu", {node.Get("negative_slope")});
}

Atom Softplus(NodeView& node) {
  return Promoted(node, 0).Apply("nn.softplus", {node.Get("beta"), node.Get("threshold")});
}

Atom HardSigmoid(NodeView& node) { return (Promoted(node, 0) + 3).Apply("nn.relu6") / 6; }

Atom HardSwish(NodeView& node) { return Promoted(node, 0) * node.AsTensor(HardSigmoid(node)); }

// A float reaches a narrow integer by way of int64, and so wraps as it does in PyTorch.
Atom Conversion(NodeView& node) {
  node.Ignore({"other", "copy"});
  const Tensor x = node.Input(0);
  return IsFloat(x.dtype()) && IsInteger(node.dtype()) ? x.As(DType::kInt64) : x;
}

}  // namespace

Converters ElementwiseConverters() {
  Converters converters = {
      {{"add"}, Sum("add", 0, 1)},
      {{"sub"}, Sum("subtract", 0, 1)},
      {{"rsub"}, Sum("subtract", 1, 0)},
      {{"mul"}, Binary("multiply")},
      {{"div", "true_divide"}, Quotient("")},
      {{"floor_divide"}, Quotient("floor")},
      {{"fmod"}, Binary("mod")},
      {{"remainder"}, Remainder},
      {{"pow"}, Pow},
      {{"reciprocal"}, Reciprocal},
      {{"minimum", "min.other"}, Binary("minimum")},
      {{"maximum", "max.other"}, Binary("maximum")},
      {{"atan2"}, Binary("atan2")},
      {{"logaddexp"}, Binary("log_add_exp")},
      {{"eq"}, Comparison("equal")},
      {{"ne"}, Comparison("not_equal")},
      {{"lt"}, Comparison("less")},
      {{"le"}, Comparison("less_equal")},
      {{"gt"}, Comparison("greater")},
      {{"ge"}, Comparison("greater_equal")},
      {{"bitwise_and", "__and__"}, Binary("bitwise_and")},
      {{"bitwise_or", "__or__"}, Binary("bitwise_or")},
      {{"bitwise_xor", "__xor__"}, Binary("bitwise_xor")},
      {{"bitwise_left_shift", "__lshift__"}, Binary("left_shift")},
      {{"bitwise_right_shift", "__rshift__"}, Binary("right_shift")},
      {{"neg"}, Unary("negative")},
      {{"sign", "sgn"}, Unary("sign")},
      {{"round.default"}, Unary("round")},
      {{"relu"}, Unary("nn.relu")},
      {{"relu6"}, Unary("nn.relu6")},
      {{"silu"}, Unary("nn.silu")},
      {{"gelu"}, Gelu},
      {{"leaky_relu"}, LeakyRelu},
      {{"softplus"}, Softplus},
      {{"hardsigmoid"}, HardSigmoid},
      {{"hardswish"}, HardSwish},
      {{"clamp", "clip", "clamp_min", "clamp_max"}, Clamp("min", "max")},
      {{"hardtanh"}, Clamp("min_val", "max_val")},
      {{"where.self", "where.Scalar", "where.ScalarSelf", "where.ScalarOther", "prims.where"},
       Choice(0, 1, 2)},
      {{"masked_fill"}, Choice(1, 2, 0)},
      {{"to", "_to_copy", "type_as", "prims.convert_element_type"}, Conversion},
  };
  for (const char* name :
       {"abs",  "square", "floor", "ceil",    "trunc", "sqrt",  "rsqrt", "exp",  "expm1",
        "log",  "log1p",  "erf",   "sin",     "cos",   "tan",   "asin",  "acos", "atan",
        "sinh", "cosh",   "tanh",  "sigmoid", "asinh", "acosh", "atanh"})
    converters.push_back({{name}, Unary(name)});
  for (const char* name : {"logical_and", "logical_or", "logical_xor"})
    converters.push_back({{name}, Binary(name)});
  for (const char* name : {"isnan", "isinf", "isfinite", "logical_not", "bitwise_not"})
    converters.push_back({{name}, Test(name)});
  return converters;
}

}  // namespace limber::compiler::torch
