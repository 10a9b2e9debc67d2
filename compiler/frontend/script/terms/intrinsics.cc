// The functions of scalars. Most are kinds of expression, spelt as expr.h says; the others are
// TVM's further names for those, or are composed of them.

#include <limits>
#include <numbers>
#include <string_view>

#include "absl/strings/numbers.h"
#include "compiler/frontend/script/terms/vocabulary.h"

namespace limber::compiler::script {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

constexpr std::pair<std::string_view, ExprKind> kSynonyms[] = {
    {"T.truncdiv", ExprKind::kDivide},
    {"T.div", ExprKind::kDivide},
    {"T.truncmod", ExprKind::kRemainder},
    {"T.fmod", ExprKind::kRemainder},
    {"T.FloorDiv", ExprKind::kFloorDivide},
    {"T.FloorMod", ExprKind::kFloorModulo},
    {"T.indexdiv", ExprKind::kFloorDivide},
    {"T.indexmod", ExprKind::kFloorModulo},
    {"T.Min", ExprKind::kMin},
    {"T.Max", ExprKind::kMax},
    {"min", ExprKind::kMin},
    {"max", ExprKind::kMax},
    {"T.fabs", ExprKind::kAbs},
    {"abs", ExprKind::kAbs},
    {"T.power", ExprKind::kPower},
    {"T.round", ExprKind::kRound},
    {"T.Not", ExprKind::kNot}};

// The real `value`, in the dtype of `x`.
Expr Like(const Expr& x, double value) {
  if (!IsFloat(x->dtype)) Fail("expected a float, but got ", Describe(Term{x}));
  return Real(x->dtype, value);
}

Expr Magnitude(const Expr& x) { return Apply(ExprKind::kAbs, {x}); }
Expr Log(const Expr& x) { return Apply(ExprKind::kLog, {x}); }

struct Composed {
  std::string_view name;
  size_t operand_count;
  Expr (*compose)(const Exprs& x);
};

constexpr Composed kComposed[] = {
    {"T.sigmoid", 1,
     [](const Exprs& x) {
       return Like(x[0], 1) / (Like(x[0], 1) + Apply(ExprKind::kExp, {-x[0]}));
     }},
    {"T.rsqrt", 1, [](const Exprs& x) { return Like(x[0], 1) / Apply(ExprKind::kSqrt, x); }},
    {"T.exp2", 1, [](const Exprs& x) { return Apply(ExprKind::kPower, {Like(x[0], 2), x[0]}); }},
    {"T.exp10", 1, [](const Exprs& x) { return Apply(ExprKind::kPower, {Like(x[0], 10), x[0]}); }},
    {"T.log2", 1, [](const Exprs& x) { return Log(x[0]) / Like(x[0], std::numbers::ln2); }},
    {"T.log10", 1, [](const Exprs& x) { return Log(x[0]) / Like(x[0], std::numbers::ln10); }},
    {"T.isnan", 1, [](const Exprs& x) { return NotEqual(x[0], x[0]); }},
    {"T.isinf", 1, [](const Exprs& x) { return Equal(Magnitude(x[0]), Like(x[0], kInfinity)); }},
    {"T.isfinite", 1, [](const Exprs& x) { return Less(Magnitude(x[0]), Like(x[0], kInfinity)); }},
    {"T.ceildiv", 2, [](const Exprs& x) { return FloorDivide(x[0] + x[1] - 1, x[1]); }},
    {"T.GT", 2, [](const Exprs& x) { return Less(x[1], x[0]); }},
    {"T.GE", 2, [](const Exprs& x) { return LessEqual(x[1], x[0]); }},
    {"T.likely", 1, [](const Exprs& x) { return x[0]; }},
};

// The highest or the lowest finite value.
Expr Extreme(DType dtype, bool is_highest) {
  if (!IsFloat(dtype)) return Identity(is_highest ? ExprKind::kMin : ExprKind::kMax, dtype);
  double highest = std::numeric_limits<double>::max();
  if (dtype == DType::kFloat32) highest = std::numeric_limits<float>::max();
  if (dtype == DType::kBFloat16) highest = 0x1.fep127;
  if (dtype == DType::kFloat16) highest = 0x1.ffcp15;
  return Real(dtype, is_highest ? highest : -highest);
}

Term Choose(Evaluator& evaluator, const Arguments& arguments) {
  const Terms terms = arguments.Bind({"condition", "true_value", "false_value"}, 3);
  const Expr condition = ToCondition(evaluator, terms[0]);
  const Exprs sides = Unify(evaluator, {terms[1], terms[2]});
  return {(arguments.callee == "T.Select" ? Select : IfThenElse)(condition, sides[0], sides[1])};
}

Term CastTo(Evaluator& evaluator, const Arguments& arguments) {
  const bool dtype_is_last = arguments.callee == "T.cast";
  const Terms terms =
      dtype_is_last ? arguments.Bind({"value", "dtype"}, 2) : arguments.Bind({"dtype", "value"}, 2);
  const DType dtype = ToDType(terms[dtype_is_last ? 1 : 0]);
  const Term& value = terms[dtype_is_last ? 0 : 1];
  if (arguments.callee == "T.reinterpret") return {Reinterpret(dtype, evaluator.ToScalar(value))};
  if (value.As<double>() != nullptr) return {Convert(evaluator, value, dtype)};
  return {Cast(dtype, evaluator.ToScalar(value))};
}

Term Connect(Evaluator& evaluator, const Arguments& arguments) {
  const Terms terms = arguments.Bind({"a", "b"}, 2);
  return ApplyBinary(evaluator, arguments.callee == "T.And" ? "and" : "or", terms[0], terms[1], "");
}

Term Limit(Evaluator&, const Arguments& arguments) {
  const DType dtype = ToDType(arguments.Only("dtype"));
  if (arguments.callee == "T.infinity") return {Real(dtype, kInfinity)};
  return {Extreme(dtype, arguments.callee == "T.max_value")};
}

Term CheckIndex(Evaluator& evaluator, const Arguments& arguments) {
  const Terms terms = arguments.Bind({"index", "lowest", "extent", "what"}, 4);
  return {CheckedIndex(evaluator.ToIndex(terms[0]), evaluator.ToIndex(terms[1]),
                       evaluator.ToIndex(terms[2]), ToText(terms[3]))};
}

Declaration DeclarationOf(DType dtype, const Term& is_size) {
  return {dtype, dtype == DType::kInt64 && (IsNone(is_size) || ToBool(is_size))};
}

Term DeclareVariable(Evaluator&, const Arguments& arguments) {
  return {DeclarationOf(ToDType(arguments.Bind({"dtype", "name"}, 1)[0]), {})};
}

// Infinity and NaN have no literals, so they are written as strings.
Term ReadQuoted(const Term& term) {
  if (!term.Is(Atom::Kind::kString)) return term;
  double real = 0;
  if (!absl::SimpleAtod(ToText(term), &real)) Fail("'", ToText(term), "' is not a number");
  return {real};
}

Term PythonFloat(Evaluator& evaluator, const Arguments& arguments) {
  const Term value = ReadQuoted(arguments.Only("x"));
  if (!value.IsNumber()) Fail("float() takes a literal; T.Cast converts ", Describe(value));
  return {Convert(evaluator, value, DType::kFloat64)->real};
}

// `T.float32()` declares a variable, and `T.float32(x)` is a literal or a cast.
Term CallDType(Evaluator& evaluator, DType dtype, const Arguments& arguments) {
  const Terms terms = arguments.Bind({"expr", "is_size_var"}, 0);
  if (IsNone(terms[0])) return {DeclarationOf(dtype, terms[1])};
  return {Convert(evaluator, ReadQuoted(terms[0]), dtype)};
}

struct Special {
  std::string_view name;
  Term (*call)(Evaluator&, const Arguments&);
};

constexpr Special kSpecials[] = {
    {"T.Select", Choose},  {"T.if_then_else", Choose},      {"T.Cast", CastTo},
    {"T.cast", CastTo},    {"T.reinterpret", CastTo},       {"T.And", Connect},
    {"T.Or", Connect},     {"T.min_value", Limit},          {"T.max_value", Limit},
    {"T.infinity", Limit}, {"T.checked_index", CheckIndex}, {"T.var", DeclareVariable},
    {"float", PythonFloat}};

std::optional<ExprKind> FindPlainKind(std::string_view name) {
  for (const auto& [synonym, kind] : kSynonyms) {
    if (name == synonym) return kind;
  }
  const std::optional<ExprKind> kind =
      name.starts_with("T.") ? FindExprKind(name.substr(2)) : std::nullopt;
  return kind && Describe(*kind).domain != Domain::kSpecial ? kind : std::nullopt;
}

// The oldest dialect also gives the result's dtype, which follows from the operands.
Exprs Operands(Evaluator& evaluator, Arguments arguments, size_t count) {
  arguments.Ignore({"dtype"});
  if (arguments.positional.size() != count || !arguments.keywords.empty()) {
    Fail(arguments.callee, " takes ", count, count == 1 ? " argument" : " arguments",
         ", by position");
  }
  return Unify(evaluator, arguments.positional);
}

}  // namespace

std::optional<Term> CallIntrinsic(Evaluator& evaluator, const Arguments& arguments) {
  const std::string& name = arguments.callee;
  if (const std::optional<DType> dtype = DTypeOfPath(name))
    return CallDType(evaluator, *dtype, arguments);
  if (const std::optional<ExprKind> kind = FindPlainKind(name)) {
    return Term{Apply(*kind, Operands(evaluator, arguments, Describe(*kind).operand_count))};
  }
  for (const Composed& composed : kComposed) {
    if (composed.name == name)
      return Term{composed.compose(Operands(evaluator, arguments, composed.operand_count))};
  }
  for (const Special& special : kSpecials) {
    if (special.name == name) return special.call(evaluator, arguments);
  }
  return std::nullopt;
}

std::vector<std::string> IntrinsicNames() {
  std::vector<std::string> names;
  for (int i = 0; i < static_cast<int>(ExprKind::kCheckedIndex); ++i) {
    const ExprKindInfo& info = Describe(static_cast<ExprKind>(i));
    if (info.domain != Domain::kSpecial) names.push_back("T." + std::string(info.spelling));
  }
  for (int i = 0; i < kDTypeCount; ++i)
    names.push_back("T." + std::string(Name(static_cast<DType>(i))));
  for (const auto& [synonym, kind] : kSynonyms) names.emplace_back(synonym);
  for (const Composed& composed : kComposed) names.emplace_back(composed.name);
  for (const Special& special : kSpecials) names.emplace_back(special.name);
  return names;
}

}  // namespace limber::compiler::script
