// Elementwise operators: arithmetic, comparisons, logic, math functions and conversions.

#include "compiler/ops/tensor/elementwise.h"

#include <cmath>
#include <limits>
#include <utility>

#include "compiler/ops/common/broadcast.h"
#include "compiler/ops/common/support.h"
#include "compiler/ops/families.h"

namespace limber::compiler {
namespace {

using Kind = Parameter::Kind;
using enum ExprKind;

// The formula's operands, with `read` giving those that come from tensors.
Exprs Operands(const Atoms& arguments, absl::FunctionRef<Expr(const Atom&)> read) {
  Exprs operands;
  for (const Atom& argument : arguments) {
    operands.push_back(argument.type().IsTensor() ? read(argument) : argument.scalar());
  }
  return operands;
}

Formula Of(ExprKind kind) {
  return [kind](const Exprs& x) { return Apply(kind, x); };
}

Formula Swapped(ExprKind kind) {
  return [kind](const Exprs& x) { return Apply(kind, {x[1], x[0]}); };
}

Formula Rounding(ExprKind kind) {
  return [kind](const Exprs& x) { return IsFloat(x[0]->dtype) ? Apply(kind, x) : x[0]; };
}

Formula Logical(ExprKind kind) {
  return [kind](Exprs x) {
    for (Expr& operand : x) operand = Cast(DType::kBool, operand);
    return Apply(kind, x);
  };
}

Operator Unary(std::string name, std::string summary, const Formula& formula) {
  return Elementwise(std::move(name), std::move(summary), {TensorParameter("x")}, formula);
}

Operator Binary(std::string name, std::string summary, const Formula& formula) {
  return Elementwise(std::move(name), std::move(summary),
                     {TensorParameter("x1"), TensorParameter("x2")}, formula);
}

Expr Times(const Expr& a, const Expr& b) { return Apply(Multiplication(a->dtype), {a, b}); }

Expr MultiplyAdd(const Exprs& x) {
  const auto wide = [&](int i) { return Cast(Widened(x[i]->dtype), x[i]); };
  return Cast(x[0]->dtype, wide(0) * wide(1) + wide(2));
}

// Zeros and NaN stay as they are.
Expr Sign(const Exprs& x) {
  const DType dtype = x[0]->dtype;
  const Expr zero = Integer(dtype, 0);
  return Select(Less(zero, x[0]), Integer(dtype, 1),
                Select(Less(x[0], zero), Integer(dtype, -1), x[0]));
}

Expr IsNan(const Exprs& x) { return IsFloat(x[0]->dtype) ? NotEqual(x[0], x[0]) : Boolean(false); }

// Compares the magnitude with infinity. Integers give `otherwise`.
Formula AgainstInfinity(ExprKind comparison, bool otherwise) {
  return [=](const Exprs& x) {
    if (!IsFloat(x[0]->dtype)) return Boolean(otherwise);
    const Expr infinity = Real(x[0]->dtype, std::numeric_limits<double>::infinity());
    return Apply(comparison, {Apply(kAbs, x), infinity});
  };
}

Expr LogAddExp(const Exprs& x) {
  // Equal infinities have no difference to take.
  const Expr gap = Select(Equal(x[0], x[1]), Real(x[0]->dtype, 0), Apply(kAbs, {x[0] - x[1]}));
  return Max(x[0], x[1]) + Apply(kLog1p, {Apply(kExp, {-gap})});
}

Expr Clip(const Exprs& x) {
  const DType dtype = x[0]->dtype;
  // By way of a float, a bound outside the dtype's range saturates instead of wrapping.
  const auto bound = [&](const Expr& value) {
    const bool exact = value->dtype == dtype || IsFloat(dtype);
    return Cast(dtype, exact ? value : Cast(DType::kFloat64, value));
  };
  return Min(Max(x[0], bound(x[1])), bound(x[2]));
}

Operator AsType() {
  return {
      .name = "astype",
      .summary = "Converts each element. Floats saturate when they become integers.",
      .parameters = {TensorParameter("x"), {"dtype", Kind::kDType}},
      .infer =
          [](Builder&, const Atoms& arguments) {
            return Type::Tensor(arguments[1].dtype(), arguments[0].shape());
          },
      .pattern = Pattern::kElementwise,
      .element =
          [](const Element& element) {
            return Cast(*element.type.dtype, element.read(element.arguments[0], element.index));
          },
  };
}

Type InferWhere(Builder& builder, const Atoms& arguments) {
  if (arguments[0].dtype() != DType::kBool) {
    Fail("the condition must be bool, but is ", std::string(Name(arguments[0].dtype())));
  }
  RequireSameDType(arguments[1], arguments[2]);
  const Exprs values = BroadcastShapes(builder, arguments[1].shape(), arguments[2].shape());
  return Type::Tensor(arguments[1].dtype(), BroadcastShapes(builder, arguments[0].shape(), values));
}

Operator Where() {
  return {
      .name = "where",
      .summary = "Takes x1 where the condition holds, and x2 elsewhere.",
      .parameters = {TensorParameter("condition"), TensorParameter("x1"), TensorParameter("x2")},
      .infer = InferWhere,
      .pattern = Pattern::kElementwise,
      .element =
          [](const Element& element) {
            const Exprs x = Operands(element.arguments, [&](const Atom& operand) {
              return ReadBroadcast(element, operand);
            });
            return Select(x[0], x[1], x[2]);
          },
  };
}

}  // namespace

Operator Elementwise(std::string name, std::string summary, std::vector<Parameter> parameters,
                     const Formula& formula) {
  const auto infer = [formula](Builder& builder, const Atoms& arguments) {
    Exprs shape;
    const Exprs operands = Operands(arguments, [&](const Atom& operand) {
      RequireSameDType(arguments[0], operand);
      shape = BroadcastShapes(builder, shape, operand.shape());
      return Variable("x", operand.dtype());
    });
    return Type::Tensor(formula(operands)->dtype, shape);
  };
  const auto compute = [formula](const Element& element) {
    return formula(Operands(element.arguments,
                            [&](const Atom& operand) { return ReadBroadcast(element, operand); }));
  };
  return {.name = std::move(name),
          .summary = std::move(summary),
          .parameters = std::move(parameters),
          .infer = infer,
          .pattern = Pattern::kElementwise,
          .element = compute};
}

Formula OnFloats(Formula formula) {
  return [formula = std::move(formula)](Exprs x) {
    const DType dtype = x[0]->dtype;
    if (!IsFloat(dtype)) Fail("expected a tensor of floats, but got ", std::string(Name(dtype)));
    for (Expr& operand : x) operand = Cast(Widened(dtype), operand);
    return Cast(dtype, formula(x));
  };
}

// exp(-x) itself would overflow for some x whose sigmoid is not 0.
Expr Sigmoid(const Expr& x) {
  const Expr one = Real(x->dtype, 1);
  const Expr small = Apply(kExp, {-Apply(kAbs, {x})});
  return Select(Less(x, 0), small, one) / (one + small);
}

// Near 0, where the subtraction would cancel, a few terms of the series fill the dtype's precision.
Expr Expm1(const Expr& x) {
  const int terms = x->dtype == DType::kFloat64 ? 15 : 8;
  Expr series = Real(x->dtype, 1 / std::tgamma(terms + 1));
  for (int k = terms - 1; k > 0; --k) {
    series = Apply(kFma, {series, x, Real(x->dtype, 1 / std::tgamma(k + 1))});
  }
  return Select(Less(Apply(kAbs, {x}), Real(x->dtype, 0.5)), series * x, Apply(kExp, {x}) - 1);
}

Operators ElementwiseOperators() {
  return {
      Binary("add", "The sum.", Of(kAdd)),
      Binary("subtract", "The difference.", Of(kSubtract)),
      Binary("multiply", "The product. That of bools is whether both hold.",
             [](const Exprs& x) { return Times(x[0], x[1]); }),
      Binary("divide", "The quotient. Integers round toward zero.", Of(kDivide)),
      Binary("floor_divide", "The quotient, rounded down.", Of(kFloorDivide)),
      Binary("mod", "The remainder, with the sign of x1.", Of(kRemainder)),
      Binary("floor_mod", "The remainder, with the sign of x2.", Of(kFloorModulo)),
      Binary("power", "x1 to the power x2.", Of(kPower)),
      Binary("minimum", "The lesser operand, or NaN if either is.", Of(kMin)),
      Binary("maximum", "The greater operand, or NaN if either is.", Of(kMax)),
      Binary("atan2", "The angle of the point (x2, x1).", Of(kAtan2)),
      Binary("log_add_exp", "log(exp(x1) + exp(x2)), without overflow.", OnFloats(LogAddExp)),
      Binary("equal", "Whether x1 == x2.", Of(kEqual)),
      Binary("not_equal", "Whether x1 != x2.", Of(kNotEqual)),
      Binary("less", "Whether x1 < x2.", Of(kLess)),
      Binary("less_equal", "Whether x1 <= x2.", Of(kLessEqual)),
      Binary("greater", "Whether x1 > x2.", Swapped(kLess)),
      Binary("greater_equal", "Whether x1 >= x2.", Swapped(kLessEqual)),
      Binary("logical_and", "Whether both are nonzero.", Logical(kAnd)),
      Binary("logical_or", "Whether either is nonzero.", Logical(kOr)),
      Binary("logical_xor", "Whether exactly one is nonzero.", Logical(kXor)),
      Binary("bitwise_and", "The bits set in both.", Of(kAnd)),
      Binary("bitwise_or", "The bits set in either.", Of(kOr)),
      Binary("bitwise_xor", "The bits set in exactly one.", Of(kXor)),
      Binary("left_shift", "x1 shifted left by x2 bits.", Of(kShiftLeft)),
      Binary("right_shift", "x1 shifted right by x2 bits, keeping its sign.", Of(kShiftRight)),
      Unary("logical_not", "Whether x is zero.", Logical(kNot)),
      Unary("bitwise_not", "The bits, inverted.", Of(kNot)),
      Unary("negative", "The negation.", Of(kNegate)),
      Unary("abs", "The magnitude.", Of(kAbs)),
      Unary("sign", "-1, 0 or 1, by the sign of x.", Sign),
      Unary("square", "The square.", [](const Exprs& x) { return Times(x[0], x[0]); }),
      Unary("floor", "Rounds down.", Rounding(kFloor)),
      Unary("ceil", "Rounds up.", Rounding(kCeil)),
      Unary("trunc", "Rounds toward zero.", Rounding(kTrunc)),
      Unary("round", "Rounds to the nearest integer, with ties to even.", Rounding(kRound)),
      Unary("isnan", "Whether x is NaN.", IsNan),
      Unary("isinf", "Whether x is infinite.", AgainstInfinity(kEqual, false)),
      Unary("isfinite", "Whether x is neither infinite nor NaN.", AgainstInfinity(kLess, true)),
      Unary("sqrt", "The square root.", Of(kSqrt)),
      Unary("rsqrt", "1 / sqrt(x).", OnFloats([](const Exprs& x) { return 1 / Apply(kSqrt, x); })),
      Unary("exp", "The exponential.", Of(kExp)),
      Unary("log", "The natural logarithm.", Of(kLog)),
      Unary("log1p", "log(1 + x), also for the smallest x.", Of(kLog1p)),
      Unary("expm1", "exp(x) - 1, also for the smallest x.",
            OnFloats([](const Exprs& x) { return Expm1(x[0]); })),
      Unary("erf", "The error function.", Of(kErf)),
      Unary("sigmoid", "1 / (1 + exp(-x)).",
            OnFloats([](const Exprs& x) { return Sigmoid(x[0]); })),
      Unary("sin", "The sine.", Of(kSin)),
      Unary("cos", "The cosine.", Of(kCos)),
      Unary("tan", "The tangent.", Of(kTan)),
      Unary("asin", "The inverse sine.", Of(kAsin)),
      Unary("acos", "The inverse cosine.", Of(kAcos)),
      Unary("atan", "The inverse tangent.", Of(kAtan)),
      Unary("sinh", "The hyperbolic sine.", Of(kSinh)),
      Unary("cosh", "The hyperbolic cosine.", Of(kCosh)),
      Unary("tanh", "The hyperbolic tangent.", Of(kTanh)),
      Unary("asinh", "The inverse hyperbolic sine.", Of(kAsinh)),
      Unary("acosh", "The inverse hyperbolic cosine.", Of(kAcosh)),
      Unary("atanh", "The inverse hyperbolic tangent.", Of(kAtanh)),
      Elementwise("ewise_fma", "x1 * x2 + x3.",
                  {TensorParameter("x1"), TensorParameter("x2"), TensorParameter("x3")},
                  MultiplyAdd),
      Elementwise("clip", "Limits x to the range from min to max.",
                  {TensorParameter("x"), {"min", Kind::kScalar}, {"max", Kind::kScalar}}, Clip),
      AsType(),
      Where(),
  };
}

}  // namespace limber::compiler
