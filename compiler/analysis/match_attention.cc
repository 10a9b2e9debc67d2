// Takes the expression of `softmax_matmul` apart again.

#include "compiler/analysis/match_attention.h"

#include <limits>

#include "compiler/analysis/flatten.h"

namespace limber::compiler {
namespace {

using enum ExprKind;

constexpr DType kFloat = DType::kFloat32;

bool IsSumOfProducts(const Expr& sum) {
  return sum->combiner == kAdd && sum[2].Is(kMultiply) && sum->dtype == kFloat;
}

// The longest axis of `nest` that `expr` uses and `other` does not. A symbol counts as `unknown`.
std::optional<Axis> OwnAxis(const Nest& nest, const Expr& expr, const Expr& other,
                            int64_t unknown) {
  std::optional<Axis> longest;
  const auto length = [&](const Axis& axis) { return axis.extent.AsInteger().value_or(unknown); };
  for (const Axis& axis : nest.axes) {
    const bool is_own = Contains(expr, axis.variable) && !Contains(other, axis.variable);
    if (is_own && (!longest || length(axis) >= length(*longest))) longest = axis;
  }
  return longest;
}

// Blocks of keys and values are kept at hand, so the length of each must be a small literal.
bool IsHeadSize(const Expr& size) {
  return size.AsInteger() > 0 && size.AsInteger() <= kLargestHead;
}

bool IsMonotonic(const Expr& expr, const Expr& variable) {
  bool is_monotonic = true;
  Visit(expr, [&](const Expr& node) {
    const auto varies = [&](size_t operand) { return Contains(node[operand], variable); };
    if (node == variable || node.Is(kTanh) || !Contains(node, variable)) return;
    const bool is_linear = node.Is(kAdd) || node.Is(kSubtract) || node.Is(kMultiply);
    is_monotonic &= is_linear          ? varies(0) != varies(1)
                    : node.Is(kDivide) ? !varies(1)
                                       : node.Is(kSelect) && !varies(0);
  });
  return is_monotonic;
}

}  // namespace

bool AttentionNest::MayHideKeys() const {
  const Expr given = Variable("product", kFloat);
  const Expr rest = Substitute(score, {{product, given}});
  return Contains(rest, key.variable) && IsMonotonic(rest, given);
}

Expr LowestScore() { return Real(kFloat, std::numeric_limits<float>::lowest()); }

std::optional<AttentionNest> MatchAttention(const Nest& nest) {
  if (!Contains(nest.value, kExp)) return std::nullopt;
  // With shared counters, the three copies of the score are one node.
  const Expr whole = Flatten(SharedCounters().Rename(nest.value), nest.axes);
  const Exprs sums = UnguardedReductions(whole);
  if (sums.size() != 4 || !DataChecks(whole).empty()) return std::nullopt;
  const Expr& product = sums[0];
  const Expr& greatest = sums[1];
  const Expr& score = greatest[2];
  if (!IsSumOfProducts(product) || greatest->combiner != kMax || score->dtype != kFloat ||
      !Contains(score, product)) {
    return std::nullopt;
  }
  const Expr weight = Apply(kExp, {score - Max(greatest, LowestScore())});
  const bool total_is_last = sums[3][2] == weight;
  const Expr& total = sums[total_is_last ? 3 : 2];
  const Expr& weighted = sums[total_is_last ? 2 : 3];
  if (total->combiner != kAdd || total[2] != weight || !IsSumOfProducts(weighted) ||
      weighted[2][0] != weight || weighted[0] != greatest[0] || total[0] != greatest[0]) {
    return std::nullopt;
  }

  const Expr& value = weighted[2][1];
  const std::optional<Axis> column = OwnAxis(nest, value, score, 0);
  if (!column || !IsHeadSize(column->extent) || !IsHeadSize(product[1]) ||
      Contains(value, kReduce) || Contains(product[2][0], greatest[0])) {
    return std::nullopt;
  }
  const std::optional<Axis> query =
      OwnAxis(nest, product[2][0], product[2][1] + value, std::numeric_limits<int64_t>::max());
  AttentionNest found{.batch = nest.axes,
                      .query = query.value_or(Axis{Symbol("query"), 1}),
                      .key = {greatest[0], greatest[1]},
                      .depth = {product[0], product[1]},
                      .column = *column,
                      .query_factor = product[2][0],
                      .key_factor = product[2][1],
                      .product = product,
                      .score = score,
                      .value = value,
                      .result = whole,
                      .weighted = Variable("weighted", kFloat),
                      .total = Variable("total", kFloat)};
  std::erase_if(found.batch, [&](const Axis& axis) {
    return axis.variable == found.query.variable || axis.variable == found.column.variable;
  });
  found.result = Substitute(whole, {{weighted, found.weighted}, {total, found.total}});
  found.result =
      Rewrite(found.result, [](const Expr& node) { return node.Is(kAfter) ? node[1] : node; });
  return Contains(found.result, kReduce) ? std::nullopt : std::optional(found);
}

}  // namespace limber::compiler
