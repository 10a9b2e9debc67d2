// Python's operators, on its own numbers, on scalar expressions and on tensors.

#include <algorithm>
#include <cmath>
#include <string_view>
#include <tuple>

#include "compiler/frontend/script/terms/vocabulary.h"
#include "compiler/ir/arith/python_text.h"
#include "compiler/ir/loop/scalar.h"

namespace limber::compiler::script {
namespace {

struct Infix {
  std::string_view sign;
  ExprKind kind;
  const char* operator_name;
  bool swaps_operands = false;
};

constexpr Infix kInfixes[] = {
    {"+", ExprKind::kAdd, "add"},
    {"-", ExprKind::kSubtract, "subtract"},
    {"*", ExprKind::kMultiply, "multiply"},
    {"/", ExprKind::kDivide, "divide"},
    {"//", ExprKind::kFloorDivide, "floor_divide"},
    {"%", ExprKind::kFloorModulo, "floor_mod"},
    {"**", ExprKind::kPower, "power"},
    {"==", ExprKind::kEqual, "equal"},
    {"!=", ExprKind::kNotEqual, "not_equal"},
    {"<", ExprKind::kLess, "less"},
    {"<=", ExprKind::kLessEqual, "less_equal"},
    {">", ExprKind::kLess, "greater", true},
    {">=", ExprKind::kLessEqual, "greater_equal", true},
    {"&", ExprKind::kAnd, "bitwise_and"},
    {"|", ExprKind::kOr, "bitwise_or"},
    {"^", ExprKind::kXor, "bitwise_xor"},
    {"<<", ExprKind::kShiftLeft, "left_shift"},
    {">>", ExprKind::kShiftRight, "right_shift"},
    {"and", ExprKind::kAnd, "logical_and"},
    {"or", ExprKind::kOr, "logical_or"},
};

// Reals beat integers, which beat bool. Then the wider wins, and then the unsigned.
DType Promote(DType a, DType b) {
  const auto rank = [](DType dtype) {
    return std::tuple(IsFloat(dtype), IsInteger(dtype), ByteSize(dtype), IsUnsigned(dtype));
  };
  if (a != b && rank(a) == rank(b)) return DType::kFloat32;  // float16 with bfloat16.
  return rank(a) < rank(b) ? b : a;
}

bool Fits(int64_t value, DType dtype) {
  if (IsFloat(dtype)) return true;
  return IsInteger(dtype) && Integer(dtype, value)->integer == value &&
         (value >= 0 || IsSigned(dtype));
}

double ToDouble(const Term& number) {
  if (const bool* flag = number.As<bool>()) return *flag ? 1 : 0;
  return number.As<double>() != nullptr ? *number.As<double>()
                                        : static_cast<double>(ToInteger(number));
}

// What Python computes, for the operators whose result may be a float or may overflow.
std::optional<double> ComputeReal(ExprKind kind, double a, double b) {
  switch (kind) {
    case ExprKind::kAdd:
      return a + b;
    case ExprKind::kSubtract:
      return a - b;
    case ExprKind::kMultiply:
      return a * b;
    case ExprKind::kPower:
      return std::pow(a, b);
    case ExprKind::kShiftLeft:
      return a * std::exp2(b);
    case ExprKind::kDivide:
      if (b == 0) Fail("division by zero");
      return a / b;
    default:
      return std::nullopt;
  }
}

Expr ApplyToScalars(Evaluator& evaluator, const Infix& infix, const Term& left, const Term& right) {
  if (infix.sign != "and" && infix.sign != "or") {
    return Apply(infix.kind,
                 Unify(evaluator, infix.swaps_operands ? Terms{right, left} : Terms{left, right}));
  }
  const Expr first = ToCondition(evaluator, left);
  const Expr second = ToCondition(evaluator, right);
  if (!NeedsGuard(second)) return Apply(infix.kind, {first, second});
  return infix.kind == ExprKind::kAnd ? IfThenElse(first, second, Boolean(false))
                                      : IfThenElse(first, Boolean(true), second);
}

Term ApplyToNumbers(Evaluator& evaluator, const Infix& infix, const Term& left, const Term& right) {
  const std::optional<double> real = ComputeReal(infix.kind, ToDouble(left), ToDouble(right));
  const bool is_real = left.As<double>() != nullptr || right.As<double>() != nullptr ||
                       infix.kind == ExprKind::kDivide ||
                       (infix.kind == ExprKind::kPower && ToDouble(right) < 0);
  if (real && is_real && infix.kind != ExprKind::kShiftLeft) return {*real};
  const Expr result = ApplyToScalars(evaluator, infix, left, right);
  std::optional<int64_t> integer = result.AsInteger();
  // The constructors fold only what is common in indices.
  if (!integer && result->operands.size() == 2 && result[0].AsInteger() && result[1].AsInteger()) {
    integer = Compute(infix.kind, result[0]->dtype, result[0]->integer, result[1]->integer, 0);
    if (!integer) Fail("division by zero");
  }
  if (!integer) return {result};
  // Rounding moves the real result far less than wrapping moves the integer one.
  if (real && std::abs(*real - static_cast<double>(*integer)) > 0x1p32) {
    Fail("the result does not fit in an int64");
  }
  return result->dtype == DType::kBool ? Term{*integer != 0} : Term{*integer};
}

// A number beside a tensor is a constant of the tensor's dtype.
Atom TensorOperand(Evaluator& evaluator, const Term& term, const Term& other) {
  if (!term.IsNumber()) return evaluator.ToAtom(term);
  if (other.As<Atom>() == nullptr || !other.As<Atom>()->type().IsTensor()) {
    Fail("expected a tensor or a scalar, but got ", Describe(other));
  }
  return MakeConstant({"R.const", {term, {Atom::OfDType(other.As<Atom>()->dtype())}}});
}

}  // namespace

Expr Convert(Evaluator& evaluator, const Term& term, DType dtype) {
  if (const double* real = term.As<double>()) return Real(dtype, *real);
  if (const int64_t* integer = term.As<int64_t>()) return Integer(dtype, *integer);
  return Cast(dtype, evaluator.ToScalar(term));
}

Exprs Unify(Evaluator& evaluator, const Terms& terms) {
  std::optional<DType> typed;
  std::vector<int64_t> literals;
  bool has_real = false;
  for (const Term& term : terms) {
    const Expr expr = evaluator.ToScalar(term);
    if (term.As<double>() != nullptr) {
      has_real = true;
    } else if (expr.Is(ExprKind::kInteger) && expr->dtype == DType::kInt64) {
      literals.push_back(expr->integer);
    } else {
      typed = Promote(typed.value_or(expr->dtype), expr->dtype);
    }
  }
  DType dtype = typed.value_or(DType::kInt64);
  if (has_real && !IsFloat(dtype)) dtype = DType::kFloat32;
  if (!std::ranges::all_of(literals, [&](int64_t value) { return Fits(value, dtype); })) {
    dtype = Promote(dtype, DType::kInt64);
  }
  Exprs exprs;
  for (const Term& term : terms) exprs.push_back(Convert(evaluator, term, dtype));
  return exprs;
}

Expr ToCondition(Evaluator& evaluator, const Term& term) {
  return Convert(evaluator, term, DType::kBool);
}

Term ApplyUnary(Evaluator& evaluator, const std::string& sign, const Term& operand,
                const std::string& name) {
  if (sign == "+") return operand;
  if (!operand.IsScalar()) {
    const char* inversion = sign == "not" ? "logical_not" : "bitwise_not";
    return {
        evaluator.Emit(sign == "-" ? "negative" : inversion, {evaluator.ToAtom(operand)}, name)};
  }
  if (sign == "not") return {Not(ToCondition(evaluator, operand))};
  if (sign == "~") return {Not(evaluator.ToScalar(operand))};
  if (const double* real = operand.As<double>()) return {-*real};
  if (operand.IsNumber()) return ApplyBinary(evaluator, "-", {int64_t{0}}, operand, name);
  return {-evaluator.ToScalar(operand)};
}

Term ApplyBinary(Evaluator& evaluator, const std::string& sign, const Term& left, const Term& right,
                 const std::string& name) {
  const Infix* infix = std::ranges::find(kInfixes, sign, &Infix::sign);
  if (infix == std::end(kInfixes)) {  // Only `@` has no meaning for scalars.
    return {evaluator.Emit("matmul", {evaluator.ToAtom(left), evaluator.ToAtom(right)}, name)};
  }
  if (left.IsNumber() && right.IsNumber()) return ApplyToNumbers(evaluator, *infix, left, right);
  if (left.IsScalar() && right.IsScalar()) return {ApplyToScalars(evaluator, *infix, left, right)};
  for (const Term* operand : {&left, &right}) {
    if (operand->IsScalar() || operand->Is(Atom::Kind::kVariable) ||
        operand->Is(Atom::Kind::kConstant))
      continue;
    Fail("'", sign, "' takes tensors or scalars, but is given ", Describe(*operand));
  }
  return {evaluator.Emit(
      infix->operator_name,
      {TensorOperand(evaluator, left, right), TensorOperand(evaluator, right, left)}, name)};
}

}  // namespace limber::compiler::script
