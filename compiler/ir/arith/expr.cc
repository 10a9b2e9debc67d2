// The constructors of scalar expressions: type checks, and folding of literals.

#include "compiler/ir/arith/expr.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <functional>
#include <limits>
#include <set>

#include "compiler/ir/error.h"
#include "compiler/ir/interrupt.h"
#include "vm/base/elements.h"

namespace limber::compiler {
namespace {

constexpr std::array kKinds = {
#define LIMBER_INFO(name, spelling, count, domain) \
  ExprKindInfo{ExprKind::name, spelling, count, Domain::domain},
    LIMBER_EXPR_KINDS(LIMBER_INFO)
#undef LIMBER_INFO
};

Expr Finish(ExprNode node) {
  StopIfInterrupted();
  const auto mix = [&node](uint64_t part) {
    node.hash = std::rotl((node.hash ^ part) * 0x9e3779b97f4a7c15, 29);
  };
  node.hash = static_cast<size_t>(node.kind) << 8 | static_cast<size_t>(node.dtype);
  node.depth = 1;
  node.kinds.reset().set(static_cast<size_t>(node.kind));
  node.may_wrap = node.kind == ExprKind::kLoad || node.kind == ExprKind::kReduce ||
                  node.dtype != DType::kInt64 || node.lanes != 1;
  mix(node.integer);
  mix(std::bit_cast<uint64_t>(node.real));
  mix(std::hash<Buffer>()(node.buffer));
  for (const Expr& operand : node.operands) {
    mix(operand->hash);
    node.depth = std::max(node.depth, operand->depth + 1);
    node.kinds |= operand->kinds;
    node.may_wrap |= operand->may_wrap;
  }
  node.may_wrap &= node.kind != ExprKind::kCheckedIndex && node.dtype != DType::kBool;
  if (node.depth > kMaxExprDepth) {
    Fail("an expression is nested more than ", kMaxExprDepth, " deep");
  }
  return Expr(std::make_shared<const ExprNode>(std::move(node)));
}

Expr Make(ExprKind kind, DType dtype, int lanes, Exprs operands) {
  ExprNode node;
  node.kind = kind;
  node.dtype = dtype;
  node.lanes = lanes;
  node.operands = std::move(operands);
  return Finish(std::move(node));
}

std::string NameOf(DType dtype) { return std::string(Name(dtype)); }

Expr NewVariable(std::string name, DType dtype, int lanes, bool is_size) {
  static std::atomic<int64_t> count = 0;
  ExprNode node;
  node.kind = ExprKind::kVariable;
  node.dtype = dtype;
  node.lanes = lanes;
  node.is_size = is_size;
  node.integer = ++count;
  node.text = std::move(name);
  return Finish(std::move(node));
}

int WidestLanes(const Exprs& operands) {
  int lanes = 1;
  for (const Expr& operand : operands) lanes = std::max(lanes, operand->lanes);
  return lanes;
}

bool IsUntypedLiteral(const Expr& expr) {
  return expr.Is(ExprKind::kInteger) && expr->dtype == DType::kInt64;
}

// Gives the operands one dtype and one width, or refuses them.
void Unify(Exprs& operands, std::string_view what) {
  const auto typed = std::ranges::find_if_not(operands, IsUntypedLiteral);
  const DType dtype = typed == operands.end() ? DType::kInt64 : (*typed)->dtype;
  const int lanes = WidestLanes(operands);
  for (Expr& operand : operands) {
    if (operand->dtype != dtype && IsUntypedLiteral(operand)) {
      operand = Integer(dtype, operand->integer);
    }
    if (operand->dtype != dtype) {
      Fail(std::string(what), " needs operands of one dtype, but got ", NameOf(dtype), " and ",
           NameOf(operand->dtype));
    }
    operand = Broadcast(operand, lanes);
  }
}

// Overflow is left unfolded, since in a size it has to be an error.
std::optional<Expr> FoldIndices(ExprKind kind, int64_t a, int64_t b) {
  int64_t result = 0;
  switch (kind) {
    case ExprKind::kAdd:
      return __builtin_add_overflow(a, b, &result) ? std::nullopt : std::optional<Expr>(result);
    case ExprKind::kSubtract:
      return __builtin_sub_overflow(a, b, &result) ? std::nullopt : std::optional<Expr>(result);
    case ExprKind::kMultiply:
      return __builtin_mul_overflow(a, b, &result) ? std::nullopt : std::optional<Expr>(result);
    case ExprKind::kDivide:
      return b > 0 ? std::optional<Expr>(a / b) : std::nullopt;
    case ExprKind::kFloorDivide:
      return b > 0 ? std::optional<Expr>(a / b - (a % b < 0 ? 1 : 0)) : std::nullopt;
    case ExprKind::kFloorModulo:
      return b > 0 ? std::optional<Expr>(a % b + (a % b < 0 ? b : 0)) : std::nullopt;
    case ExprKind::kMin:
      return std::min(a, b);
    case ExprKind::kMax:
      return std::max(a, b);
    case ExprKind::kEqual:
      return Boolean(a == b);
    case ExprKind::kNotEqual:
      return Boolean(a != b);
    case ExprKind::kLess:
      return Boolean(a < b);
    case ExprKind::kLessEqual:
      return Boolean(a <= b);
    default:
      return std::nullopt;
  }
}

std::optional<Expr> FoldLogic(ExprKind kind, const Expr& a, const Expr& b) {
  if (kind == ExprKind::kNot && a.AsInteger()) return Boolean(a.IsLiteral(0));
  if (kind != ExprKind::kAnd && kind != ExprKind::kOr) return std::nullopt;
  const int neutral = kind == ExprKind::kAnd ? 1 : 0;
  if (a.IsLiteral(neutral)) return b;
  if (b.IsLiteral(neutral) || (a.AsInteger() && b.AsInteger())) return a;
  return std::nullopt;
}

std::optional<Expr> Fold(ExprKind kind, const Exprs& operands) {
  const Expr& a = operands.front();
  const Expr& b = operands.back();
  if (a->dtype == DType::kBool) return FoldLogic(kind, a, b);
  if (a->dtype != DType::kInt64) return std::nullopt;
  if (a.AsInteger() && b.AsInteger()) {
    if (kind == ExprKind::kNegate) return FoldIndices(ExprKind::kSubtract, 0, a->integer);
    return FoldIndices(kind, a->integer, b->integer);
  }
  const bool adds = kind == ExprKind::kAdd;
  const bool multiplies = kind == ExprKind::kMultiply;
  if ((adds && a.IsLiteral(0)) || (multiplies && a.IsLiteral(1))) return b;
  if ((adds || kind == ExprKind::kSubtract) && b.IsLiteral(0)) return a;
  if ((multiplies || kind == ExprKind::kFloorDivide) && b.IsLiteral(1)) return a;
  return std::nullopt;
}

Expr Choose(ExprKind kind, const Expr& condition, const Expr& if_true, const Expr& if_false) {
  if (condition->dtype != DType::kBool) {
    Fail("a condition must be bool, not ", NameOf(condition->dtype));
  }
  Exprs sides = {if_true, if_false};
  Unify(sides, Describe(kind).spelling);
  const int lanes = std::max(condition->lanes, sides[0]->lanes);
  for (Expr& side : sides) side = Broadcast(side, lanes);
  if (condition.AsInteger()) return sides[condition.IsLiteral(0) ? 1 : 0];
  return Make(kind, sides[0]->dtype, lanes, {condition, sides[0], sides[1]});
}

void RequireIndex(const Expr& index) {
  if (index->dtype != DType::kInt64) Fail("an index must be int64, not ", NameOf(index->dtype));
}

// `known` remembers deep pairs, so that two equal DAGs aren't compared as trees.
bool Same(const ExprNode* a, const ExprNode* b,
          std::set<std::pair<const ExprNode*, const ExprNode*>>& known) {
  constexpr int kShallow = 6;
  if (a == b) return true;
  if (a->hash != b->hash || a->kind != b->kind || a->dtype != b->dtype || a->lanes != b->lanes ||
      a->combiner != b->combiner || a->integer != b->integer || a->buffer != b->buffer ||
      std::bit_cast<uint64_t>(a->real) != std::bit_cast<uint64_t>(b->real) || a->text != b->text) {
    return false;
  }
  if (a->depth > kShallow && !known.emplace(a, b).second) return true;
  return std::ranges::equal(a->operands, b->operands, [&](const Expr& x, const Expr& y) {
    return Same(x.get(), y.get(), known);
  });
}

}  // namespace

bool Accepts(Domain domain, DType dtype) {
  switch (domain) {
    case Domain::kNumbers:
      return dtype != DType::kBool;
    case Domain::kIntegers:
      return IsInteger(dtype);
    case Domain::kBits:
      return !IsFloat(dtype);
    case Domain::kReals:
      return IsFloat(dtype);
    default:
      return domain != Domain::kSpecial;
  }
}

const ExprKindInfo& Describe(ExprKind kind) { return kKinds[static_cast<size_t>(kind)]; }

std::optional<ExprKind> FindExprKind(std::string_view spelling) {
  const auto* found = std::ranges::find(kKinds, spelling, &ExprKindInfo::spelling);
  if (spelling.empty() || found == kKinds.end()) return std::nullopt;
  return found->kind;
}

Expr Expr::Index(int64_t value) { return Finish({.integer = value}); }

std::optional<int64_t> Expr::AsInteger() const {
  return Is(ExprKind::kInteger) ? std::optional(node_->integer) : std::nullopt;
}

bool Expr::AreAlike(const Expr& a, const Expr& b) {
  std::set<std::pair<const ExprNode*, const ExprNode*>> known;
  return Same(a.get(), b.get(), known);
}

Buffer MakeBuffer(std::string name, DType dtype, Exprs shape) {
  return std::make_shared<const BufferNode>(BufferNode{std::move(name), dtype, std::move(shape)});
}

Expr Integer(DType dtype, int64_t value) {
  if (IsFloat(dtype)) return Real(dtype, static_cast<double>(value));
  int64_t element = 0;
  StoreInteger(dtype, &element, 0, value);
  ExprNode node;
  node.dtype = dtype;
  node.integer = LoadInteger(dtype, &element, 0);
  return Finish(std::move(node));
}

Expr Real(DType dtype, double value) {
  int64_t element = 0;
  StoreReal(dtype, &element, 0, value);
  if (!IsFloat(dtype)) return Integer(dtype, LoadInteger(dtype, &element, 0));
  ExprNode node;
  node.kind = ExprKind::kReal;
  node.dtype = dtype;
  node.real = LoadReal(dtype, &element, 0);
  return Finish(std::move(node));
}

Expr Boolean(bool value) { return Integer(DType::kBool, value ? 1 : 0); }

Expr Symbol(std::string name) { return NewVariable(std::move(name), DType::kInt64, 1, true); }

Expr Variable(std::string name, DType dtype, int lanes) {
  return NewVariable(std::move(name), dtype, lanes, false);
}

Expr Load(Buffer buffer, Exprs indices) {
  for (const Expr& index : indices) RequireIndex(index);
  ExprNode node;
  node.kind = ExprKind::kLoad;
  node.dtype = buffer->dtype;
  node.lanes = WidestLanes(indices);
  node.buffer = std::move(buffer);
  node.operands = std::move(indices);
  return Finish(std::move(node));
}

Expr Apply(ExprKind kind, Exprs operands) {
  const ExprKindInfo& info = Describe(kind);
  const std::string_view what = info.spelling;
  if (std::ssize(operands) != info.operand_count) {
    Fail(std::string(what), " takes ", info.operand_count, " operands, but got ", operands.size());
  }
  Unify(operands, what);
  const DType dtype = operands[0]->dtype;
  if (!Accepts(info.domain, dtype)) Fail(std::string(what), " is not defined for ", NameOf(dtype));
  if (std::optional<Expr> folded = Fold(kind, operands)) return *folded;
  const int lanes = operands[0]->lanes;
  return Make(kind, info.domain == Domain::kCompared ? DType::kBool : dtype, lanes,
              std::move(operands));
}

Expr Cast(DType dtype, const Expr& value) {
  if (value->dtype == dtype) return value;
  const int64_t lowest = IsSigned(value->dtype) ? -(1 << 24) : 0;
  const bool is_exact = !IsFloat(dtype) || (value->integer >= lowest && value->integer < (1 << 24));
  if (value.Is(ExprKind::kInteger) && is_exact) return Integer(dtype, value->integer);
  if (value.Is(ExprKind::kReal)) return Real(dtype, value->real);
  return Make(ExprKind::kCast, dtype, value->lanes, {value});
}

Expr Reinterpret(DType dtype, const Expr& value) {
  if (value->dtype == dtype) return value;
  if (ByteSize(dtype) != ByteSize(value->dtype) || dtype == DType::kBool ||
      value->dtype == DType::kBool) {
    Fail("cannot reinterpret ", NameOf(value->dtype), " as ", NameOf(dtype));
  }
  return Make(ExprKind::kReinterpret, dtype, value->lanes, {value});
}

Expr Select(const Expr& condition, const Expr& if_true, const Expr& if_false) {
  return Choose(ExprKind::kSelect, condition, if_true, if_false);
}

Expr IfThenElse(const Expr& condition, const Expr& if_true, const Expr& if_false) {
  return Choose(ExprKind::kIfThenElse, condition, if_true, if_false);
}

Expr CheckedIndex(const Expr& index, const Expr& lowest, const Expr& extent, std::string what) {
  ExprNode node;
  node.kind = ExprKind::kCheckedIndex;
  node.operands = {index, lowest, extent};
  for (const Expr& operand : node.operands) RequireIndex(operand);
  Unify(node.operands, "checked_index");
  node.lanes = node.operands[0]->lanes;
  node.text = std::move(what);
  return Finish(std::move(node));
}

Expr Reduce(ExprKind combiner, const Expr& variable, const Expr& extent, const Expr& body) {
  RequireIndex(extent);
  if (!Accepts(Describe(combiner).domain, body->dtype)) {
    Fail("cannot reduce ", NameOf(body->dtype), " with ", std::string(Describe(combiner).spelling));
  }
  const bool rounds = combiner == ExprKind::kAdd || combiner == ExprKind::kMultiply;
  if (rounds && IsFloat(body->dtype) && ByteSize(body->dtype) == 2) {
    return Cast(body->dtype, Reduce(combiner, variable, extent, Cast(DType::kFloat32, body)));
  }
  ExprNode node;
  node.kind = ExprKind::kReduce;
  node.dtype = body->dtype;
  node.lanes = body->lanes;
  node.combiner = combiner;
  node.operands = {variable, extent, body};
  return Finish(std::move(node));
}

Expr Identity(ExprKind combiner, DType dtype) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (combiner == ExprKind::kAdd) return Integer(dtype, 0);
  if (combiner == ExprKind::kMultiply) return Integer(dtype, 1);
  if (dtype == DType::kBool) return Boolean(combiner == ExprKind::kMin);
  // Conversion to an integer saturates.
  return Real(dtype, combiner == ExprKind::kMin ? kInfinity : -kInfinity);
}

Expr After(const Expr& first, const Expr& value) {
  return Make(ExprKind::kAfter, value->dtype, value->lanes, {first, value});
}

bool IsDivision(ExprKind kind) {
  return kind == ExprKind::kDivide || kind == ExprKind::kRemainder ||
         kind == ExprKind::kFloorDivide || kind == ExprKind::kFloorModulo;
}

bool CanFail(const Expr& node) {
  if (IsDivision(node->kind)) return !IsFloat(node->dtype) && node[1].AsInteger().value_or(0) == 0;
  return node.Is(ExprKind::kCheckedIndex) || node.Is(ExprKind::kSizeAdd) ||
         node.Is(ExprKind::kSizeSubtract) || node.Is(ExprKind::kSizeMultiply);
}

Expr Ramp(const Expr& base, const Expr& stride, int lanes) {
  if (lanes == 1) return base;
  return Make(ExprKind::kRamp, base->dtype, lanes, {base, stride});
}

Expr Broadcast(const Expr& value, int lanes) {
  if (value->lanes == lanes) return value;
  if (value->lanes != 1) Fail("vectors of ", value->lanes, " and ", lanes, " lanes don't mix");
  return Make(ExprKind::kBroadcast, value->dtype, lanes, {value});
}

Expr ReduceLanes(ExprKind combiner, const Expr& vector) {
  if (vector->lanes == 1) return vector;
  ExprNode node;
  node.kind = ExprKind::kReduceLanes;
  node.dtype = vector->dtype;
  node.combiner = combiner;
  node.operands = {vector};
  return Finish(std::move(node));
}

Expr Repeated(const Expr& vector, int lanes) {
  return Make(ExprKind::kRepeat, vector->dtype, lanes, {vector});
}

Expr Concatenated(const Expr& lower, const Expr& upper) {
  return Make(ExprKind::kJoin, lower->dtype, 2 * lower->lanes, {lower, upper});
}

Expr Dot(const Expr& sums, const Expr& left, const Expr& right, ExprKind kind) {
  return Make(kind, sums->dtype, sums->lanes, {sums, left, right});
}

Expr WithOperands(const Expr& expr, Exprs operands) {
  const auto is_same_node = [](const Expr& a, const Expr& b) { return a.get() == b.get(); };
  if (std::ranges::equal(operands, expr->operands, is_same_node)) return expr;
  switch (expr->kind) {
    case ExprKind::kLoad:
      return Load(expr->buffer, std::move(operands));
    case ExprKind::kCast:
      return Cast(expr->dtype, operands[0]);
    case ExprKind::kReinterpret:
      return Reinterpret(expr->dtype, operands[0]);
    case ExprKind::kSelect:
    case ExprKind::kIfThenElse:
      return Choose(expr->kind, operands[0], operands[1], operands[2]);
    case ExprKind::kCheckedIndex:
      return CheckedIndex(operands[0], operands[1], operands[2], expr->text);
    case ExprKind::kReduce:
      return Reduce(expr->combiner, operands[0], operands[1], operands[2]);
    case ExprKind::kAfter:
      return After(operands[0], operands[1]);
    case ExprKind::kRamp:
      return Ramp(operands[0], operands[1], expr->lanes);
    case ExprKind::kBroadcast:
      return Broadcast(operands[0], expr->lanes);
    case ExprKind::kReduceLanes:
      return ReduceLanes(expr->combiner, operands[0]);
    case ExprKind::kRepeat:
      return Repeated(operands[0], expr->lanes);
    case ExprKind::kJoin:
      return Concatenated(operands[0], operands[1]);
    case ExprKind::kDot:
    case ExprKind::kMatrixDot:
      return Dot(operands[0], operands[1], operands[2], expr->kind);
    default:
      return Apply(expr->kind, std::move(operands));
  }
}

Expr operator+(const Expr& a, const Expr& b) { return Apply(ExprKind::kAdd, {a, b}); }
Expr operator-(const Expr& a, const Expr& b) { return Apply(ExprKind::kSubtract, {a, b}); }
Expr operator*(const Expr& a, const Expr& b) { return Apply(ExprKind::kMultiply, {a, b}); }
Expr operator/(const Expr& a, const Expr& b) { return Apply(ExprKind::kDivide, {a, b}); }
Expr operator-(const Expr& a) { return Apply(ExprKind::kNegate, {a}); }
Expr FloorDivide(const Expr& a, const Expr& b) { return Apply(ExprKind::kFloorDivide, {a, b}); }
Expr FloorModulo(const Expr& a, const Expr& b) { return Apply(ExprKind::kFloorModulo, {a, b}); }
Expr Min(const Expr& a, const Expr& b) { return Apply(ExprKind::kMin, {a, b}); }
Expr Max(const Expr& a, const Expr& b) { return Apply(ExprKind::kMax, {a, b}); }
Expr Equal(const Expr& a, const Expr& b) { return Apply(ExprKind::kEqual, {a, b}); }
Expr NotEqual(const Expr& a, const Expr& b) { return Apply(ExprKind::kNotEqual, {a, b}); }
Expr Less(const Expr& a, const Expr& b) { return Apply(ExprKind::kLess, {a, b}); }
Expr LessEqual(const Expr& a, const Expr& b) { return Apply(ExprKind::kLessEqual, {a, b}); }
Expr And(const Expr& a, const Expr& b) { return Apply(ExprKind::kAnd, {a, b}); }
Expr Or(const Expr& a, const Expr& b) { return Apply(ExprKind::kOr, {a, b}); }
Expr Not(const Expr& a) { return Apply(ExprKind::kNot, {a}); }

Expr CeilDivide(const Expr& a, const Expr& positive) {
  return FloorDivide(a + (positive - 1), positive);
}

Expr Product(const Exprs& factors) {
  Expr product = 1;
  for (const Expr& factor : factors) product = product * factor;
  return product;
}

}  // namespace limber::compiler
