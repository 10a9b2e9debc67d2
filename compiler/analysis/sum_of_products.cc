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
