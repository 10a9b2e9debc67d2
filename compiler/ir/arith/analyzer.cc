// The simplifier's rules. Sums and products go through `Polynomial`, and every side condition
// through the prover.

#include "compiler/ir/arith/analyzer.h"

#include <algorithm>
#include <bit>

#include "compiler/ir/arith/polynomial.h"
#include "compiler/ir/arith/prover.h"

namespace limber::compiler {
namespace {

// Older facts are forgotten, so that a long function takes linear time.
constexpr size_t kMaxFacts = 48;
// An equality leads a search for a proof both ways, so a failing search tries every chain of them.
constexpr size_t kMaxEqualities = 3;

size_t HashBit(const Expr& expr, int depth) { return std::rotr(expr->hash, depth) & 1; }

bool IsIndex(const Expr& expr) { return expr->dtype == DType::kInt64 && expr->lanes == 1; }

bool IsFloorDivision(const Expr& expr) {
  return expr.Is(ExprKind::kFloorDivide) || expr.Is(ExprKind::kFloorModulo);
}

// Where an operand may have wrapped, sums and products can be rearranged all the same. Comparisons
// and divisions can't.
bool AreExactIndices(const Exprs& operands) {
  return std::ranges::all_of(operands,
                             [](const Expr& expr) { return IsIndex(expr) && !expr->may_wrap; });
}

Expr Negation(const Expr& condition) {
  if (condition.Is(ExprKind::kNot)) return condition[0];
  if (condition.Is(ExprKind::kEqual)) return NotEqual(condition[0], condition[1]);
  if (condition.Is(ExprKind::kNotEqual)) return Equal(condition[0], condition[1]);
  if (condition->operands.size() == 2 && IsIndex(condition[0])) {
    if (condition.Is(ExprKind::kLess)) return LessEqual(condition[1], condition[0]);
    if (condition.Is(ExprKind::kLessEqual)) return Less(condition[1], condition[0]);
  }
  return Not(condition);
}

}  // namespace

struct Analyzer::Conditions::Node {
  Expr condition;
  Conditions children[2];
};

bool Analyzer::Conditions::Contains(const Expr& condition) const {
  const Node* node = root.get();
  for (int depth = 0; node != nullptr && node->condition != condition; ++depth) {
    node = node->children[HashBit(condition, depth)].root.get();
  }
  return node != nullptr;
}

Analyzer::Conditions Analyzer::Conditions::With(const Expr& condition, int depth) const {
  Node node = root ? *root : Node{condition};
  if (node.condition != condition) {
    Conditions& child = node.children[HashBit(condition, depth)];
    child = child.With(condition, depth + 1);
  }
  return {std::make_shared<const Node>(std::move(node))};
}

class Simplifier {
 public:
  explicit Simplifier(const Analyzer& known) : known_(known) {}

  // `node`'s operands are already simplified.
  Expr Step(const Expr& node) const {
    if (node->lanes != 1 || node->operands.empty()) return node;
    if (node.Is(ExprKind::kSelect) || node.Is(ExprKind::kIfThenElse))
      return node[1] == node[2] ? node[1] : node;
    if (node->dtype != DType::kBool && !IsIndex(node)) return node;
    ExprMap<Expr>& steps = *known_.steps_;
    if (const auto found = steps.find(node); found != steps.end()) return found->second;
    return steps.emplace(node, FirstStep(node)).first->second;
  }

 private:
  Expr FirstStep(const Expr& node) const {
    try {
      return IsIndex(node) ? Index(node) : Condition(node);
    } catch (const Polynomial::TooLarge&) {
      return node;
    }
  }

  bool NonNegative(const Polynomial& value) const {
    return ProveNonNegative(value, known_.extents_, known_.non_negative_);
  }
  bool AtMost(const Expr& a, const Expr& b, int64_t gap = 0) const {
    return NonNegative(Polynomial(b) - Polynomial(a) - gap);
  }

  Expr Index(const Expr& node) const {
    switch (node->kind) {
      case ExprKind::kAdd:
      case ExprKind::kSubtract:
      case ExprKind::kMultiply:
      case ExprKind::kNegate:
        return Recombine(Polynomial(node)).ToExpr();
      default:
        return AreExactIndices(node->operands) ? Ordered(node) : node;
    }
  }

  // The rules that compare their operands.
  Expr Ordered(const Expr& node) const {
    const Expr& a = node->operands.front();
    const Expr& b = node->operands.back();
    switch (node->kind) {
      case ExprKind::kMin:
      case ExprKind::kMax:
        if (AtMost(a, b)) return node.Is(ExprKind::kMin) ? a : b;
        if (AtMost(b, a)) return node.Is(ExprKind::kMin) ? b : a;
        return a.AsInteger() || (!b.AsInteger() && ComesBefore(b, a)) ? WithOperands(node, {b, a})
                                                                      : node;
      case ExprKind::kAbs:
        return AtMost(0, a) ? a : node;
      case ExprKind::kDivide:
      case ExprKind::kRemainder:
        if (!AtMost(0, a) || !AtMost(0, b)) return node;
        return Step(node.Is(ExprKind::kDivide) ? FloorDivide(a, b) : FloorModulo(a, b));
      case ExprKind::kFloorDivide:
      case ExprKind::kFloorModulo:
        return Division(node);
      default:
        return node;
    }
  }

  // (d * q + r) // d = q + r // d, and (d * q + r) % d = r % d.
  Expr Division(const Expr& node) const {
    const Polynomial divisor(node[1]);
    if (divisor.AsConstant() == 0) return node;
    const auto [quotient, remainder] = Polynomial(node[0]).DivideBy(divisor);
    const bool divides = node.Is(ExprKind::kFloorDivide);
    const Expr rest = remainder.ToExpr();
    if (rest.IsLiteral(0) || (NonNegative(remainder) && NonNegative(divisor - remainder - 1))) {
      return divides ? quotient.ToExpr() : rest;
    }
    if (!divides) return FloorModulo(rest, node[1]);
    // (a // c) // d = a // (c * d).
    if (rest.Is(ExprKind::kFloorDivide) && AtMost(0, rest[1]) && NonNegative(divisor)) {
      const Expr product = (Polynomial(rest[1]) * divisor).ToExpr();
      return (quotient + Polynomial(Step(FloorDivide(rest[0], product)))).ToExpr();
    }
    return (quotient + Polynomial(FloorDivide(rest, node[1]))).ToExpr();
  }

  // d * (a // d) + a % d = a, which undoes the unflattening of an index.
  Polynomial Recombine(const Polynomial& value) const {
    const Exprs factors = value.Factors();
    const auto count = std::ranges::count_if(factors, IsFloorDivision);
    if (count < 2) return value;
    for (const Expr& factor : factors) {
      if (!factor.Is(ExprKind::kFloorModulo) || factor->may_wrap) continue;
      const auto split = value.Along(factor);
      if (!split) continue;
      const Polynomial quotient(Step(FloorDivide(factor[0], factor[1])));
      const Polynomial expanded = Polynomial(factor[0]) - quotient * Polynomial(factor[1]);
      const Polynomial result = split->first * expanded + split->second;
      if (std::ranges::count_if(result.Factors(), IsFloorDivision) + 1 < count)
        return Recombine(result);
    }
    return value;
  }

  Expr Condition(const Expr& node) const {
    if (known_.assumed_.Contains(node)) return Boolean(true);
    if (known_.assumed_.Contains(Negation(node))) return Boolean(false);
    const Expr& a = node->operands.front();
    const Expr& b = node->operands.back();
    switch (node->kind) {
      case ExprKind::kNot:
        return Negation(a);
      case ExprKind::kAnd:
      case ExprKind::kOr: {
        const bool decisive = node.Is(ExprKind::kOr);
        if (a == Boolean(decisive) || b == Boolean(decisive)) return Boolean(decisive);
        return a == b ? a : node;
      }
      case ExprKind::kLess:
      case ExprKind::kLessEqual: {
        if (!AreExactIndices(node->operands)) return node;
        const int gap = node.Is(ExprKind::kLess) ? 1 : 0;
        if (AtMost(a, b, gap)) return Boolean(true);
        return AtMost(b, a, 1 - gap) ? Boolean(false) : node;
      }
      case ExprKind::kEqual:
      case ExprKind::kNotEqual: {
        if (!AreExactIndices(node->operands)) return node;
        const bool equal = node.Is(ExprKind::kEqual);
        if (AtMost(a, b) && AtMost(b, a)) return Boolean(equal);
        return AtMost(a, b, 1) || AtMost(b, a, 1) ? Boolean(!equal) : node;
      }
      default:
        return node;
    }
  }

  const Analyzer& known_;
};

Analyzer::Analyzer() {
  thread_local std::weak_ptr<ExprMap<Expr>> with_nothing_assumed;
  steps_ = with_nothing_assumed.lock();
  if (steps_ == nullptr) with_nothing_assumed = steps_ = std::make_shared<ExprMap<Expr>>();
}

void Analyzer::AddFact(const Expr& non_negative) {
  ForgetSteps();
  try {
    non_negative_.push_back(std::make_shared<const Fact>(non_negative, Polynomial(non_negative)));
  } catch (const Polynomial::TooLarge&) {
    return;  // No proof could use it.
  }
  if (non_negative_.size() > kMaxFacts) non_negative_.erase(non_negative_.begin());
}

void Analyzer::AddEquality(const Expr& zero) {
  if (FreeVariables(zero).size() > 1) zeros_.push_back(zero);
  if (zeros_.size() > kMaxEqualities) {
    const Expr& oldest = zeros_.front();
    std::erase_if(non_negative_,
                  [&](const auto& fact) { return fact->expr == oldest || fact->expr == -oldest; });
    zeros_.erase(zeros_.begin());
  }
  AddFact(zero);
  AddFact(-zero);
}

void Analyzer::BindLoop(const Expr& variable, const Expr& extent) {
  if (extent->may_wrap) {
    AddFact(variable);
    return;
  }
  const Expr simplified = Simplify(extent);
  extents_.insert_or_assign(variable, simplified);
  ForgetSteps();
  if (!simplified.AsInteger()) AddFact(simplified - 1);
}

void Analyzer::AssumeAsWritten(const Expr& fact) {
  if (fact.AsInteger()) return;
  if (fact.Is(ExprKind::kAnd)) {
    for (const Expr& part : fact->operands) AssumeAsWritten(part);
    return;
  }
  // Memory may have changed by the time that the same load is met again.
  if (Contains(fact, ExprKind::kLoad)) return;
  assumed_ = assumed_.With(fact);
  ForgetSteps();
  if (fact->operands.size() != 2 || !AreExactIndices(fact->operands)) return;
  const Expr gap = fact[1] - fact[0];
  if (fact.Is(ExprKind::kLess)) AddFact(gap - 1);
  if (fact.Is(ExprKind::kLessEqual)) AddFact(gap);
  if (fact.Is(ExprKind::kEqual)) AddEquality(gap);
  if (fact.Is(ExprKind::kNotEqual)) {
    if (CanProve(LessEqual(0, gap))) AddFact(gap - 1);
    if (CanProve(LessEqual(gap, 0))) AddFact(-gap - 1);
  }
}

Expr Analyzer::Simplify(const Expr& expr) const {
  if (expr->operands.empty()) return expr;
  const Simplifier simplifier(*this);
  Expr result = Rewrite(expr, [&](const Expr& node) { return simplifier.Step(node); });
  // A term that cancels must not take an error with it.
  const size_t checks = result == expr ? 0 : DataChecks(expr).size();
  return checks > 0 && DataChecks(result).size() < checks ? expr : result;
}

Exprs Analyzer::Simplify(const Exprs& exprs) const {
  Exprs results;
  for (const Expr& expr : exprs) results.push_back(Simplify(expr));
  return results;
}

bool Analyzer::CanProve(const Expr& condition) const { return Simplify(condition).IsLiteral(1); }

bool Analyzer::CanProveEqual(const Expr& a, const Expr& b) const {
  return a == b || (a->dtype == b->dtype && CanProve(Equal(a, b)));
}

Expr Simplify(const Expr& expr) { return Analyzer().Simplify(expr); }

std::optional<Expr> StrideAlong(const Expr& expr, const Expr& variable) {
  if (!Contains(expr, variable)) return 0;
  try {
    const Polynomial value(expr);
    const bool is_nested = std::ranges::any_of(value.Factors(), [&](const Expr& factor) {
      return factor != variable && Contains(factor, variable);
    });
    const auto split = value.Along(variable);
    if (is_nested || !split) return std::nullopt;
    return split->first.ToExpr();
  } catch (const Polynomial::TooLarge&) {
    return std::nullopt;
  }
}

Expr FlattenIndex(const Exprs& indices, const Exprs& shape) {
  if (indices.empty()) return 0;
  Expr position = indices[0];
  for (size_t axis = 1; axis < indices.size(); ++axis) {
    position = position * shape[axis] + indices[axis];
  }
  return position;
}

Exprs UnflattenIndex(const Expr& position, const Exprs& shape) {
  Exprs indices(shape.size(), 0);
  Expr rest = position;
  for (size_t axis = shape.size(); axis-- > 1;) {
    indices[axis] = FloorModulo(rest, shape[axis]);
    rest = FloorDivide(rest, shape[axis]);
  }
  if (!shape.empty()) indices[0] = rest;
  return indices;
}

}  // namespace limber::compiler
