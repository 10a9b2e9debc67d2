// Evaluates expressions. Arithmetic is on scalars, and a tensor of one element counts as one.
#include <algorithm>
#include <cmath>
#include <compare>
#include <limits>
#include <optional>

#include "limber/device.h"
#include "vm/base/errors.h"
#include "vm/expression/expression.h"

namespace limber::vm {
namespace {

using Kind = Expression::Kind;
using Result = absl::StatusOr<Value>;

bool IsReal(const Value& number) { return number.is(Value::Kind::kFloat); }
double RealOf(const Value& number) {
  return IsReal(number) ? number.real() : static_cast<double>(number.integer());
}

Result Number(const Expression& expression, LookUp look_up) {
  LIMBER_ASSIGN_OR_RETURN(Value value, Evaluate(expression, look_up));
  if (value.is_tensor() && value.element_count() == 1) return ElementAt(value, 0);
  if (IsReal(value) || value.is(Value::Kind::kInt) || value.is(Value::Kind::kBool)) return value;
  return Invalid("expected a number, but got %s", Describe(value));
}

absl::StatusOr<std::optional<int64_t>> OptionalInteger(const Expression& expression,
                                                       LookUp look_up) {
  if (expression.kind == Kind::kLiteral && expression.literal.is(Value::Kind::kNone))
    return std::nullopt;
  LIMBER_ASSIGN_OR_RETURN(const Value number, Number(expression, look_up));
  if (IsReal(number)) return Invalid("an index must be an integer, not %s", Describe(number));
  return number.integer();
}

absl::StatusOr<std::vector<Index>> Indices(const Expression& subscript, LookUp look_up) {
  std::vector<Index> indices;
  for (const Expression& written : std::span(subscript.operands).subspan(1)) {
    Index& index = indices.emplace_back();
    if (written.kind == Kind::kEllipsis) {
      index.kind = Index::Kind::kEllipsis;
    } else if (written.kind == Kind::kSlice) {
      index.kind = Index::Kind::kSlice;
      LIMBER_ASSIGN_OR_RETURN(index.start, OptionalInteger(written.operands[0], look_up));
      LIMBER_ASSIGN_OR_RETURN(index.stop, OptionalInteger(written.operands[1], look_up));
      LIMBER_ASSIGN_OR_RETURN(index.step, OptionalInteger(written.operands[2], look_up));
    } else {
      LIMBER_ASSIGN_OR_RETURN(index.start, OptionalInteger(written, look_up));
    }
  }
  return indices;
}

// An item of a tuple, a closure's captures or a shape.
Result Item(const Value& value, const std::vector<Index>& indices) {
  const bool is_shape = value.is(Value::Kind::kShape);
  if (!is_shape && !value.is(Value::Kind::kTuple) && !value.is(Value::Kind::kFunction)) {
    return Invalid("%s cannot be indexed", Describe(value));
  }
  if (indices.size() != 1 || indices[0].kind != Index::Kind::kPosition) {
    return Invalid("a %s takes one integer index", Name(value.kind()));
  }
  LIMBER_ASSIGN_OR_RETURN(
      const int64_t position,
      CheckPosition(*indices[0].start, is_shape ? value.rank() : std::ssize(value.items())));
  return is_shape ? Value::Int(value.shape()[position]) : value.items()[position];
}

// What a chain of subscripts leads to. A tensor is kept as a selection, so that it can be written.
struct Indexed {
  Value value;
  std::optional<Selection> selection;
};

absl::StatusOr<Indexed> Follow(const Expression& expression, LookUp look_up) {
  Indexed indexed;
  if (expression.kind == Kind::kSubscript) {
    LIMBER_ASSIGN_OR_RETURN(indexed, Follow(expression.operands[0], look_up));
    LIMBER_ASSIGN_OR_RETURN(const std::vector<Index> indices, Indices(expression, look_up));
    if (indexed.selection) {
      LIMBER_RETURN_IF_ERROR(indexed.selection->Narrow(indices));
      return indexed;
    }
    LIMBER_ASSIGN_OR_RETURN(indexed.value, Item(indexed.value, indices));
  } else {
    const bool is_name = expression.kind == Kind::kName;  // Which stays where it lies.
    LIMBER_ASSIGN_OR_RETURN(indexed.value,
                            is_name ? look_up(expression.text) : Evaluate(expression, look_up));
  }
  if (indexed.value.is_tensor()) indexed.selection.emplace(indexed.value);
  return indexed;
}

Result IntegerArithmetic(const std::string& name, int64_t a, int64_t b) {
  int64_t result = 0;
  bool overflows = false;
  if (name == "+") {
    overflows = __builtin_add_overflow(a, b, &result);
  } else if (name == "-") {
    overflows = __builtin_sub_overflow(a, b, &result);
  } else if (name == "*") {
    overflows = __builtin_mul_overflow(a, b, &result);
  } else if (b == 0) {
    return Invalid("division by zero");
  } else if (overflows = b == -1 && a == std::numeric_limits<int64_t>::min(); !overflows) {
    const bool rounds_down = a % b != 0 && (a < 0) != (b < 0);
    result = name == "//" ? a / b - (rounds_down ? 1 : 0) : a % b + (rounds_down ? b : 0);
  }
  if (overflows) return Invalid("%d %s %d overflows", a, name, b);
  return Value::Int(result);
}

double RealArithmetic(const std::string& name, double a, double b) {
  if (name == "+") return a + b;
  if (name == "-") return a - b;
  if (name == "*") return a * b;
  if (name == "/") return a / b;
  return name == "//" ? std::floor(a / b) : a - std::floor(a / b) * b;
}

Result Binary(const std::string& name, const Value& a, const Value& b) {
  const bool is_real = IsReal(a) || IsReal(b);
  const std::partial_ordering order =
      is_real ? RealOf(a) <=> RealOf(b) : std::partial_ordering(a.integer() <=> b.integer());
  if (name == "==") return Value::Bool(std::is_eq(order));
  if (name == "!=") return Value::Bool(std::is_neq(order));
  if (name == "<") return Value::Bool(std::is_lt(order));
  if (name == "<=") return Value::Bool(std::is_lteq(order));
  if (name == ">") return Value::Bool(std::is_gt(order));
  if (name == ">=") return Value::Bool(std::is_gteq(order));
  if (name == "min") return std::is_gt(order) ? b : a;
  if (name == "max") return std::is_lt(order) ? b : a;
  if (is_real || name == "/") return Value::Float(RealArithmetic(name, RealOf(a), RealOf(b)));
  return IntegerArithmetic(name, a.integer(), b.integer());
}

Result Apply(const std::string& name, const std::vector<Expression>& operands, LookUp look_up) {
  if (name == "shape") {
    LIMBER_ASSIGN_OR_RETURN(const Value value, Evaluate(operands[0], look_up));
    if (!value.is_tensor()) return Invalid("%s has no shape", Describe(value));
    return Value::Shape(value.shape());
  }
  LIMBER_ASSIGN_OR_RETURN(const Value first, Number(operands[0], look_up));
  const bool holds = RealOf(first) != 0;
  if (name == "not") return Value::Bool(!holds);
  if (name == "and" || name == "or")
    return holds == (name == "and") ? Number(operands[1], look_up) : first;
  if (name == "negate") return Binary("*", Value::Int(-1), first);
  LIMBER_ASSIGN_OR_RETURN(const Value second, Number(operands[1], look_up));
  return Binary(name, first, second);
}

}  // namespace

absl::StatusOr<Value> Evaluate(const Expression& expression, LookUp look_up) {
  if (expression.kind == Kind::kApply) return Apply(expression.text, expression.operands, look_up);
  if (expression.kind != Kind::kName && expression.kind != Kind::kSubscript)
    return expression.literal;
  LIMBER_ASSIGN_OR_RETURN(const Indexed indexed, Follow(expression, look_up));
  return indexed.selection ? indexed.selection->Read() : MoveTo(kHost, indexed.value);
}

absl::StatusOr<bool> IsTrue(const Expression& expression, LookUp look_up) {
  LIMBER_ASSIGN_OR_RETURN(const Value number, Number(expression, look_up));
  return RealOf(number) != 0;
}

absl::StatusOr<Selection> Select(const Expression& expression, LookUp look_up) {
  LIMBER_ASSIGN_OR_RETURN(Indexed indexed, Follow(expression, look_up));
  if (!indexed.selection) return Invalid("expected a tensor, but got %s", Describe(indexed.value));
  return *std::move(indexed.selection);
}

}  // namespace limber::vm
