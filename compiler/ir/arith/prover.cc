// The prover eliminates one factor at a time, by putting a bound in its place, until only
// non-negative terms are left.

#include "compiler/ir/arith/prover.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

namespace limber::compiler {
namespace {

constexpr int kMaxSteps = 150;
constexpr int kMaxDepth = 10;
constexpr double kTrialValues[] = {0, 1, 2, 1 << 10, 1 << 30};

// A polynomial's value when all of its variables are `trial`. Anything else is NaN.
double ValueAt(const Expr& expr, double trial) {
  constexpr int kDeepest = 8;  // Shared nodes are visited again.
  if (const std::optional<int64_t> literal = expr.AsInteger()) return static_cast<double>(*literal);
  if (expr.Is(ExprKind::kVariable)) return trial;
  if (expr->depth > kDeepest) return NAN;
  switch (expr->kind) {
    case ExprKind::kAdd:
      return ValueAt(expr[0], trial) + ValueAt(expr[1], trial);
    case ExprKind::kSubtract:
      return ValueAt(expr[0], trial) - ValueAt(expr[1], trial);
    case ExprKind::kMultiply:
      return ValueAt(expr[0], trial) * ValueAt(expr[1], trial);
    case ExprKind::kNegate:
      return -ValueAt(expr[0], trial);
    default:
      return NAN;
  }
}

bool HasHugeTerm(const Polynomial& value) {
  return std::ranges::any_of(value.terms(), [](const auto& term) { return term.second >> 61 > 0; });
}

class Prover {
 public:
  Prover(const ExprMap<Expr>& extents, const KnownFacts& facts)
      : extents_(extents), facts_(facts) {}

  bool NonNegative(const Polynomial& value, int depth) {
    if (const std::optional<int64_t> constant = value.AsConstant()) return *constant >= 0;
    if (IsEvident(value)) return true;
    if (depth == kMaxDepth || --steps_left_ < 0) return false;
    if (depth == 0 && HasCounterexample(value)) return false;
    try {
      if (depth == 0 && IsEvidentAboveLeastValues(value)) return true;
      return ByBounds(value, depth + 1) || ByFacts(value, depth + 1);
    } catch (const Polynomial::TooLarge&) {
      return false;
    }
  }

 private:
  // What a factor can be replaced by on one side. It equals one of `cases`, so all must work.
  // Failing that it is bounded by each of `limits`, so one is enough.
  struct Bounds {
    Exprs cases = {};
    Exprs limits = {};
  };

  bool IsEvident(const Polynomial& value) const {
    return std::ranges::all_of(value.terms(), [&](const auto& term) {
      return term.second > 0 && std::ranges::all_of(term.first, [&](const Expr& factor) {
               return factor->is_size || extents_.contains(factor);
             });
    });
  }

  // Counts each size from the least value that a fact allows it. Unlike elimination, this copes
  // with squares.
  bool IsEvidentAboveLeastValues(const Polynomial& value) {
    ExprMap<Expr> shifted;
    for (size_t i = 0; i < facts_.size(); ++i) {
      if (facts_[i]->expr->depth > 4) continue;
      const Exprs factors = facts_[i]->polynomial.Factors();
      const auto line =
          factors.size() == 1 ? facts_[i]->polynomial.Along(factors[0]) : std::nullopt;
      if (!line || !factors[0]->is_size) continue;
      const int64_t slope = line->first.AsConstant().value_or(0);
      const int64_t offset = line->second.AsConstant().value_or(0);
      if (slope > 0 && offset < 0)
        shifted.insert_or_assign(factors[0], factors[0] + (-(offset + 1) / slope + 1));
    }
    return !shifted.empty() && IsEvident(Polynomial(Substitute(value.ToExpr(), shifted)));
  }

  // Most questions have the answer no, and a search that fails spends its whole budget when there
  // are many facts. Giving every variable one value often settles them at once.
  bool HasCounterexample(const Polynomial& value) const {
    if (facts_.empty() || !extents_.empty()) return false;
    const Expr expr = value.ToExpr();
    return std::ranges::any_of(kTrialValues, [&](double trial) {
      return ValueAt(expr, trial) < 0 &&
             std::ranges::all_of(
                 facts_, [&](const auto& fact) { return ValueAt(fact->expr, trial) >= 0; });
    });
  }

  bool NonNegative(const Expr& value, int depth) { return NonNegative(Polynomial(value), depth); }

  Bounds BoundsOfVariable(const Expr& variable, bool upper) const {
    const auto loop = extents_.find(variable);
    if (loop != extents_.end()) return {.limits = {upper ? loop->second - 1 : 0}};
    return !upper && variable->is_size ? Bounds{.limits = {0}} : Bounds{};
  }

  Bounds BoundsOf(const Expr& factor, bool upper, int depth) {
    switch (factor->kind) {
      case ExprKind::kVariable:
        return BoundsOfVariable(factor, upper);
      case ExprKind::kMin:
      case ExprKind::kMax:
        if (factor.Is(ExprKind::kMin) == upper) return {.limits = factor->operands};
        return {.cases = factor->operands};
      case ExprKind::kSelect:
      case ExprKind::kIfThenElse:
        return {.cases = {factor[1], factor[2]}};
      case ExprKind::kCheckedIndex:
        return {.limits = {upper ? factor[2] - 1 : factor[1]}};
      // A divisor of 0 is an error, so there is no value to bound.
      case ExprKind::kFloorModulo:
        if (!NonNegative(factor[1], depth)) return {};
        if (!upper) return {.limits = {0}};
        if (NonNegative(factor[0], depth)) return {.limits = {factor[1] - 1, factor[0]}};
        return {.limits = {factor[1] - 1}};
      case ExprKind::kDivide:
        if (!NonNegative(factor[1], depth)) return {};
        return {.limits = {(upper ? CeilDivide : FloorDivide)(factor[0], factor[1])}};
      case ExprKind::kFloorDivide:
        if (!NonNegative(factor[0], depth) || !NonNegative(factor[1], depth)) return {};
        return {.limits = {upper ? factor[0] : 0}};
      default:
        return {};
    }
  }

  // With q = a // c for a positive c, a - c < c * q <= a.
  bool ByScaling(const Expr& quotient, const Polynomial& slope, const Polynomial& rest, bool upper,
                 int depth) {
    if (!quotient.Is(ExprKind::kFloorDivide)) return false;
    const Polynomial divisor(quotient[1]);
    if (divisor.AsConstant() == 0 || !IsEvident(divisor)) return false;
    const Polynomial bound = Polynomial(quotient[0]) - (upper ? 0 : divisor - 1);
    return NonNegative(slope * bound + rest * divisor + (divisor - 1), depth);
  }

  bool ByEliminating(const Polynomial& value, const Expr& factor, int depth) {
    const auto split = value.Along(factor);
    if (!split) return false;
    const Polynomial& slope = split->first;
    const Polynomial& rest = split->second;
    const bool upper = !NonNegative(slope, depth);
    if (upper && !NonNegative(slope * -1, depth)) return false;
    if (ByScaling(factor, slope, rest, upper, depth)) return true;
    const auto works = [&](const Expr& bound) {
      try {
        return NonNegative(slope * Polynomial(bound) + rest, depth);
      } catch (const Polynomial::TooLarge&) {
        return false;
      }
    };
    Bounds bounds = BoundsOf(factor, upper, depth);
    // With any other slope, this bound would only overflow.
    if (factor.Is(ExprKind::kVariable) && bounds.limits.empty() && slope.AsConstant() == -1 &&
        HasHugeTerm(rest)) {
      bounds.limits = {std::numeric_limits<int64_t>::max()};
    }
    return (!bounds.cases.empty() && std::ranges::all_of(bounds.cases, works)) ||
           std::ranges::any_of(bounds.limits, works);
  }

  // A bound may bring in simpler factors, which may then cancel. So compound factors go first,
  // then inner loops' variables, then symbols.
  bool ByBounds(const Polynomial& value, int depth) {
    Exprs factors = value.Factors();
    std::ranges::sort(factors, std::greater<>(), [&](const Expr& factor) {
      return std::tuple(factor->depth, extents_.contains(factor), factor->integer);
    });
    factors.erase(factors.begin() + std::min<ptrdiff_t>(std::ssize(factors), 2), factors.end());
    return std::ranges::any_of(
        factors, [&](const Expr& factor) { return ByEliminating(value, factor, depth); });
  }

  // Subtracts the multiple of a fact that cancels one of the terms.
  bool ByFacts(const Polynomial& value, int depth) {
    for (size_t i = facts_.size(); i-- > 0 && steps_left_ >= 0;) {
      if (std::ranges::find(facts_in_use_, i) != facts_in_use_.end()) continue;
      const Polynomial& fact = facts_[i]->polynomial;
      const std::optional<int64_t> multiple = CancellingMultiple(value, fact);
      if (!multiple) continue;
      const Polynomial left = value - fact * *multiple;
      facts_in_use_.push_back(i);
      const bool proved = NonNegative(left, depth);
      facts_in_use_.pop_back();
      if (proved) return true;
    }
    return false;
  }

  static std::optional<int64_t> CancellingMultiple(const Polynomial& value,
                                                   const Polynomial& fact) {
    for (const auto& [factors, coefficient] : fact.terms()) {
      const auto term = value.terms().find(factors);
      if (!factors.empty() && term != value.terms().end() && term->second / coefficient > 0) {
        return term->second / coefficient;
      }
    }
    return std::nullopt;
  }

  const ExprMap<Expr>& extents_;
  const KnownFacts& facts_;
  std::vector<size_t> facts_in_use_;
  int steps_left_ = kMaxSteps;
};

}  // namespace

bool ProveNonNegative(const Polynomial& value, const ExprMap<Expr>& extents,
                      const KnownFacts& facts) {
  return Prover(extents, facts).NonNegative(value, 0);
}

}  // namespace limber::compiler
