// A table from SymPy's names to scalar expressions.

#include "compiler/frontend/torch/formulas.h"

#include <algorithm>
#include <functional>
#include <map>

#include "compiler/ir/error.h"

namespace limber::compiler::torch {
namespace {

using enum ExprKind;
using Function = std::function<Expr(const Exprs&)>;

Function Folding(ExprKind kind) {
  return [=](const Exprs& x) {
    Expr total = x.at(0);
    for (size_t i = 1; i < x.size(); ++i) total = Apply(kind, {total, x[i]});
    return total;
  };
}

Function Reversed(ExprKind kind) {
  return [=](const Exprs& x) { return Apply(kind, {x.at(1), x.at(0)}); };
}

Expr AsReal(const Expr& x) { return Cast(DType::kFloat64, x); }

Function OnReals(ExprKind kind) {
  return [=](Exprs x) {
    std::ranges::transform(x, x.begin(), AsReal);
    return Apply(kind, x);
  };
}

// A quotient of integers is rounded in integers, where the analyzer can follow it.
Function ToInteger(ExprKind rounding) {
  return [=](const Exprs& given) {
    const Expr& x = given.at(0);
    if (!IsFloat(x->dtype)) return x;
    const auto is_size = [](const Expr& real) {
      return real.Is(kCast) && IsInteger(real[0]->dtype);
    };
    if (!x.Is(kDivide) || !std::ranges::all_of(x->operands, is_size) || rounding == kRound)
      return Cast(DType::kInt64, Apply(rounding, {x}));
    if (rounding == kTrunc) return x[0][0] / x[1][0];
    return rounding == kFloor ? FloorDivide(x[0][0], x[1][0]) : -FloorDivide(-x[0][0], x[1][0]);
  };
}

Expr Power(const Exprs& x) {
  const int64_t exponent = x.at(1).AsInteger().value_or(-1);
  if (exponent >= 0 && exponent <= 8) return Product(Exprs(exponent, x[0]));
  return x[1].AsInteger() < 0 ? OnReals(kPower)(x) : Apply(kPower, x);
}

std::map<std::string, Function> AllFunctions() {
  return {
      {"Add", Folding(kAdd)},
      {"Mul", Folding(kMultiply)},
      {"FloorDiv", Folding(kFloorDivide)},
      {"CleanDiv", Folding(kFloorDivide)},
      {"Mod", Folding(kFloorModulo)},
      {"PythonMod", Folding(kFloorModulo)},
      {"Min", Folding(kMin)},
      {"Max", Folding(kMax)},
      {"Identity", Folding(kAdd)},
      {"Pow", Power},
      {"PowByNatural", Power},
      {"FloatPow", OnReals(kPower)},
      {"IntTrueDiv", OnReals(kDivide)},
      {"FloatTrueDiv", OnReals(kDivide)},
      {"OpaqueUnaryFn_sqrt", OnReals(kSqrt)},
      {"OpaqueUnaryFn_log", OnReals(kLog)},
      {"OpaqueUnaryFn_exp", OnReals(kExp)},
      {"TruncToFloat", OnReals(kTrunc)},
      {"ToFloat", [](const Exprs& x) { return AsReal(x.at(0)); }},
      {"Abs", [](const Exprs& x) { return Apply(kAbs, x); }},
      {"FloorToInt", ToInteger(kFloor)},
      {"floor", ToInteger(kFloor)},
      {"CeilToInt", ToInteger(kCeil)},
      {"ceiling", ToInteger(kCeil)},
      {"TruncToInt", ToInteger(kTrunc)},
      {"RoundToInt", ToInteger(kRound)},
      {"Equality", Folding(kEqual)},
      {"Unequality", Folding(kNotEqual)},
      {"StrictLessThan", Folding(kLess)},
      {"LessThan", Folding(kLessEqual)},
      {"StrictGreaterThan", Reversed(kLess)},
      {"GreaterThan", Reversed(kLessEqual)},
      {"And", Folding(kAnd)},
      {"Or", Folding(kOr)},
      {"Not", [](const Exprs& x) { return Not(x.at(0)); }},
  };
}

}  // namespace

Expr ApplyFormula(const std::string& name, Exprs operands) {
  static const auto& functions = *new std::map<std::string, Function>(AllFunctions());
  if (name == "Where") return Select(operands.at(0), operands.at(1), operands.at(2));
  if (!functions.contains(name)) Fail("the function ", name, " of sizes is not supported");
  const auto has = [&](bool (*is)(DType)) {
    return std::ranges::any_of(operands, [&](const Expr& x) { return is(x->dtype); });
  };
  const DType common = has(IsFloat)     ? DType::kFloat64
                       : has(IsInteger) ? DType::kInt64
                                        : DType::kBool;
  for (Expr& operand : operands) operand = Cast(common, operand);
  return functions.at(name)(operands);
}

}  // namespace limber::compiler::torch
