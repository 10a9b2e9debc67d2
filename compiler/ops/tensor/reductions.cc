// Reductions along axes, and the statistics that are composed from them.

#include <string>
#include <utility>

#include "compiler/ops/common/support.h"
#include "compiler/ops/families.h"

namespace limber::compiler {
namespace {

using Kind = Parameter::Kind;

std::vector<Parameter> ReductionParameters(Kind axis_kind = Kind::kIntegers) {
  return {TensorParameter("x"),
          OptionalParameter("axis", axis_kind),
          {"keepdims", Kind::kBool, Atom::Bool(false)}};
}

Exprs ResultShape(const Atoms& arguments) {
  return ReducedShape(arguments[0], arguments[1], arguments[2].boolean());
}

ExprKind CombinerFor(ExprKind combiner, DType dtype) {
  return combiner == ExprKind::kMultiply ? Multiplication(dtype) : combiner;
}

Expr ReduceElement(ExprKind kind, const Element& element) {
  const Atom& x = element.arguments[0];
  const ExprKind combiner = CombinerFor(kind, x.dtype());
  const std::vector<int> axes = NormalizeAxes(element.arguments[1], x.rank());
  const bool keeps_axes = element.arguments[2].boolean();
  Exprs index;
  for (int axis = 0, result_axis = 0; axis < x.rank(); ++axis) {
    const bool reduced = HasAxis(axes, axis);
    index.push_back(reduced ? Symbol("k") : element.index[result_axis]);
    if (keeps_axes || !reduced) ++result_axis;
  }
  Expr total = Cast(Widened(x.dtype()), element.read(x, index));
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    if (HasAxis(axes, axis)) total = Reduce(combiner, index[axis], x.shape()[axis], total);
  }
  return Cast(x.dtype(), total);
}

Operator Reduction(std::string name, std::string summary, ExprKind combiner) {
  return {
      .name = std::move(name),
      .summary = std::move(summary),
      .parameters = ReductionParameters(),
      .infer =
          [combiner](Builder& builder, const Atoms& arguments) {
            const Expr x = Variable("x", arguments[0].dtype());
            return Type::Tensor(Apply(CombinerFor(combiner, x->dtype), {x, x})->dtype,
                                builder.analyzer().Simplify(ResultShape(arguments)));
          },
      .pattern = Pattern::kReduction,
      .element = [combiner](const Element& element) { return ReduceElement(combiner, element); },
  };
}

// No dtype holds a sum of 64-bit integers, so their quotients and remainders are summed apart.
Atom MeanInParts(Builder& builder, const Atoms& arguments, const Atom& count) {
  const auto sum = [&](const char* part) {
    const Atom parts = builder.Call(part, {arguments[0], count});
    return builder.Call("sum", {parts, arguments[1], arguments[2]});
  };
  const Atom rest = sum("floor_mod");
  const Atom floor =
      builder.Call("add", {sum("floor_divide"), builder.Call("divide", {rest, count})});
  const Atom is_negative = builder.Call("less", {floor, ScalarTensor(builder, 0, floor.dtype())});
  const Atom has_fraction = Converted(builder, builder.Call("mod", {rest, count}), DType::kBool);
  const Atom rounds_up = builder.Call("logical_and", {is_negative, has_fraction});
  return builder.Call("add", {floor, Converted(builder, rounds_up, floor.dtype())});
}

Atom Mean(Builder& builder, const Atoms& arguments) {
  const Atom& x = arguments[0];
  Expr count = 1;
  for (const int axis : NormalizeAxes(arguments[1], x.rank())) count = count * x.shape()[axis];
  const bool is_integer = IsInteger(x.dtype());
  const DType wide = MeanDType(x.dtype());
  const Atom divisor =
      ScalarTensor(builder, builder.analyzer().Simplify(is_integer ? Max(count, 1) : count), wide);
  if (is_integer && ByteSize(x.dtype()) == 8) return MeanInParts(builder, arguments, divisor);
  const Atom total = builder.Call("sum", {Converted(builder, x, wide), arguments[1], arguments[2]});
  return Converted(builder, builder.Call("divide", {total, divisor}), x.dtype());
}

// The second pass is over centred values, which keeps large and nearly equal ones exact.
Atom WideVariance(Builder& builder, const Atoms& arguments) {
  RequireFloat(arguments[0]);
  const Atom x = Widen(builder, arguments[0]);
  const Atom mean = builder.Call("mean", {x, arguments[1], Atom::Bool(true)});
  const Atom squares = builder.Call("square", {builder.Call("subtract", {x, mean})});
  return builder.Call("mean", {squares, arguments[1], arguments[2]});
}

Atom Variance(Builder& builder, const Atoms& arguments) {
  return Converted(builder, WideVariance(builder, arguments), arguments[0].dtype());
}

Atom Deviation(Builder& builder, const Atoms& arguments) {
  const Atom deviation = builder.Call("sqrt", {WideVariance(builder, arguments)});
  return Converted(builder, deviation, arguments[0].dtype());
}

// The least position that holds the result of the reduction `extreme`.
Atom PositionOf(const char* extreme, Builder& builder, const Atoms& arguments) {
  const bool is_flat = arguments[1].IsNone();
  const Atom x = is_flat ? builder.Call("flatten", {arguments[0]}) : arguments[0];
  const int axis = is_flat ? 0 : NormalizeAxis(arguments[1].integer(), x.rank());
  const Expr size = x.shape()[axis];
  builder.Require(Less(0, size), "an empty axis has no least or greatest element");

  const Atom best = builder.Call(extreme, {x, Atom::Scalar(axis), Atom::Bool(true)});
  Atom is_best = builder.Call("equal", {x, best});
  if (IsFloat(x.dtype())) {
    is_best = builder.Call("logical_or", {is_best, builder.Call("isnan", {x})});
  }
  const Atom candidates = builder.Call("where", {is_best, PositionsAlong(builder, x.shape(), axis),
                                                 ScalarTensor(builder, size, DType::kInt64)});
  const Atom first = builder.Call("min", {candidates, Atom::Scalar(axis), arguments[2]});
  return is_flat ? Reshape(builder, first, ResultShape(arguments)) : first;
}

Operator Position(std::string name, std::string summary, const char* extreme) {
  return {.name = std::move(name),
          .summary = std::move(summary),
          .parameters = ReductionParameters(Kind::kInteger),
          .compose = [extreme](Builder& builder, const Atoms& arguments) {
            return PositionOf(extreme, builder, arguments);
          }};
}

}  // namespace

Operators ReductionOperators() {
  return {
      Reduction("sum", "The sum along axes. That of nothing is 0.", ExprKind::kAdd),
      Reduction("prod", "The product along axes. That of nothing is 1.", ExprKind::kMultiply),
      Reduction("min", "The least element along axes, or NaN if there is one.", ExprKind::kMin),
      Reduction("max", "The greatest element along axes, or NaN if there is one.", ExprKind::kMax),
      {.name = "mean",
       .summary = "The mean along axes. Integers round toward zero. That of nothing is NaN, or 0 "
                  "in integers.",
       .parameters = ReductionParameters(),
       .compose = Mean},
      {.name = "variance",
       .summary = "The mean squared distance from the mean, along axes.",
       .parameters = ReductionParameters(),
       .compose = Variance},
      {.name = "std",
       .summary = "The square root of the variance.",
       .parameters = ReductionParameters(),
       .compose = Deviation},
      Position("argmin", "The first position of the least element, or of NaN.", "min"),
      Position("argmax", "The first position of the greatest element, or of NaN.", "max"),
  };
}

}  // namespace limber::compiler
