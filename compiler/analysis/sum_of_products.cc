// Finds a nest's sum of products, and the part that each axis plays in it.

#include "compiler/analysis/sum_of_products.h"

namespace limber::compiler {

std::optional<Sum> OnlySumOfProducts(const Nest& nest) {
  const Exprs reductions = UnguardedReductions(nest.value);
  if (reductions.empty()) return std::nullopt;
  const Expr& innermost = reductions[0];
  Sum sum{innermost, {}, {innermost[0], innermost[1]}, innermost[2]};
  for (const Expr& reduction : reductions) {
    if (reduction->combiner != ExprKind::kAdd) return std::nullopt;
    if (reduction == innermost) continue;
    if (reduction[2] != sum.whole || !(reduction[1].AsInteger() > 0)) return std::nullopt;
    sum.taps.insert(sum.taps.begin(), {reduction[0], reduction[1]});
    sum.whole = reduction;
  }
  const bool fits = sum.factors.Is(ExprKind::kMultiply) &&
                    ByteSize(innermost->dtype) >= ByteSize(DType::kFloat32);
  return fits ? std::optional(sum) : std::nullopt;
}

std::optional<Scaling> OnlyScaledSum(const Nest& nest) {
  constexpr int64_t kLongestSpan = 1024;
  const Exprs reductions = UnguardedReductions(nest.value);
  if (reductions.size() != 2) return std::nullopt;
  const Expr& dot = reductions[0];
  const Expr& whole = reductions[1];
  const int64_t length = dot[1].AsInteger().value_or(0);
  const bool fits = dot->combiner == ExprKind::kAdd && whole->combiner == ExprKind::kAdd &&
                    dot->dtype == DType::kInt32 && whole->dtype == DType::kFloat32 &&
                    dot[2].Is(ExprKind::kMultiply) && length > 0 && length <= kLongestSpan &&
                    Contains(dot, whole[0]);
  return fits ? std::optional(Scaling{whole, {whole[0], whole[1]}, whole[2], dot}) : std::nullopt;
}

ProductAxes SortAxes(const Axes& axes, const Expr& left, const Expr& right) {
  ProductAxes sorted;
  for (const Axis& axis : axes) {
    const bool in_left = Contains(left, axis.variable);
    const bool in_right = Contains(right, axis.variable);
    (in_left == in_right ? sorted.batch : in_left ? sorted.rows : sorted.columns).push_back(axis);
  }
  return sorted;
}

}  // namespace limber::compiler
