// Polynomial arithmetic.

#include "compiler/ir/arith/polynomial.h"

#include <algorithm>
#include <bit>
#include <compare>
#include <iterator>
#include <limits>
#include <tuple>

namespace limber::compiler {
namespace {

constexpr size_t kMaxTerms = 64;
constexpr size_t kMaxDegree = 32;
// An expression may be a DAG that unfolds to a huge tree, and conversion unfolds it.
constexpr int kMaxNodes = 2000;

Polynomial Expand(const Expr& expr, int& budget) {
  if (--budget < 0) throw Polynomial::TooLarge();
  switch (expr->kind) {
    case ExprKind::kAdd:
      return Expand(expr[0], budget) + Expand(expr[1], budget);
    case ExprKind::kSubtract:
      return Expand(expr[0], budget) - Expand(expr[1], budget);
    case ExprKind::kMultiply:
      return Expand(expr[0], budget) * Expand(expr[1], budget);
    case ExprKind::kNegate:
      return Expand(expr[0], budget) * -1;
    default:
      return Polynomial(expr);
  }
}

std::strong_ordering Compare(const Expr& a, const Expr& b);

std::strong_ordering CompareEach(const Exprs& a, const Exprs& b) {
  return std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(), b.end(), Compare);
}

std::strong_ordering Compare(const Expr& a, const Expr& b) {
  if (a == b) return std::strong_ordering::equal;
  const auto key = [](const Expr& expr) {
    const ExprNode& node = *expr.get();
    return std::tuple(node.kind, node.dtype, std::string_view(node.text), node.integer,
                      std::bit_cast<int64_t>(node.real), node.combiner,
                      node.buffer ? std::string_view(node.buffer->name) : std::string_view());
  };
  if (const auto order = key(a) <=> key(b); std::is_neq(order)) return order;
  return a->buffer != b->buffer ? a->buffer <=> b->buffer : CompareEach(a->operands, b->operands);
}

}  // namespace

bool ComesBefore(const Expr& a, const Expr& b) { return std::is_lt(Compare(a, b)); }

bool Polynomial::Order::operator()(const Exprs& a, const Exprs& b) const {
  return a.size() != b.size() ? a.size() > b.size() : std::is_lt(CompareEach(a, b));
}

Polynomial::Polynomial(const Expr& expr) {
  if (expr.Is(ExprKind::kInteger)) {
    AddTerm({}, expr->integer);
  } else if (expr.Is(ExprKind::kAdd) || expr.Is(ExprKind::kSubtract) ||
             expr.Is(ExprKind::kMultiply) || expr.Is(ExprKind::kNegate)) {
    int budget = kMaxNodes;
    *this = Expand(expr, budget);
  } else {
    AddTerm({expr}, 1);
  }
}

void Polynomial::AddTerm(const Exprs& factors, int64_t coefficient) {
  if (coefficient == 0) return;
  const auto term = terms_.try_emplace(factors).first;
  int64_t& sum = term->second;
  // The lowest integer is refused too, so that every coefficient can be negated.
  if (__builtin_add_overflow(sum, coefficient, &sum) ||
      sum == std::numeric_limits<int64_t>::min() || terms_.size() > kMaxTerms ||
      factors.size() > kMaxDegree) {
    throw TooLarge();
  }
  if (sum == 0) terms_.erase(term);
}

std::optional<int64_t> Polynomial::AsConstant() const {
  if (terms_.empty()) return 0;
  if (!terms_.begin()->first.empty()) return std::nullopt;
  return terms_.begin()->second;
}

Exprs Polynomial::Factors() const {
  Exprs all;
  for (const auto& [factors, coefficient] : terms_) {
    for (const Expr& factor : factors) {
      if (std::ranges::find(all, factor) == all.end()) all.push_back(factor);
    }
  }
  return all;
}

Expr Polynomial::ToExpr() const {
  Expr sum = 0;
  for (const auto& [factors, coefficient] : terms_) {
    if (coefficient > 0) sum = sum + Product(factors) * coefficient;
  }
  for (const auto& [factors, coefficient] : terms_) {
    if (coefficient < 0) sum = sum - Product(factors) * -coefficient;
  }
  return sum;
}

std::optional<std::pair<Polynomial, Polynomial>> Polynomial::Along(const Expr& factor) const {
  Polynomial slope;
  Polynomial rest;
  for (const auto& [factors, coefficient] : terms_) {
    Exprs others = factors;
    const size_t power = std::erase(others, factor);
    if (power > 1) return std::nullopt;
    (power == 1 ? slope : rest).AddTerm(others, coefficient);
  }
  return std::pair(slope, rest);
}

std::pair<Polynomial, Polynomial> Polynomial::DivideBy(const Polynomial& divisor) const {
  const auto& [leading, scale] = *divisor.terms_.begin();
  Polynomial quotient;
  Polynomial remainder;
  Polynomial left = *this;
  while (!left.terms_.empty()) {
    const auto [factors, coefficient] = *left.terms_.begin();
    if (coefficient % scale != 0 || !std::ranges::includes(factors, leading, ComesBefore)) {
      remainder.AddTerm(factors, coefficient);
      left.terms_.erase(factors);
      continue;
    }
    Exprs others;
    std::ranges::set_difference(factors, leading, std::back_inserter(others), ComesBefore);
    Polynomial step;
    step.AddTerm(others, coefficient / scale);
    quotient = quotient + step;
    left = left - step * divisor;
  }
  return {quotient, remainder};
}

Polynomial operator+(Polynomial a, const Polynomial& b) {
  for (const auto& [factors, coefficient] : b.terms_) a.AddTerm(factors, coefficient);
  return a;
}

Polynomial operator-(Polynomial a, const Polynomial& b) {
  for (const auto& [factors, coefficient] : b.terms_) a.AddTerm(factors, -coefficient);
  return a;
}

Polynomial operator*(const Polynomial& a, const Polynomial& b) {
  Polynomial product;
  for (const auto& [left, left_scale] : a.terms_) {
    for (const auto& [right, right_scale] : b.terms_) {
      int64_t scale = 0;
      if (__builtin_mul_overflow(left_scale, right_scale, &scale)) throw Polynomial::TooLarge();
      Exprs factors;
      std::ranges::merge(left, right, std::back_inserter(factors), ComesBefore);
      product.AddTerm(factors, scale);
    }
  }
  return product;
}

}  // namespace limber::compiler
