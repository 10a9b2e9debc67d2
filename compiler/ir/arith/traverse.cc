// Traversal and rewriting of scalar expressions.

#include "compiler/ir/arith/traverse.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

namespace limber::compiler {
namespace {

using Seen = absl::flat_hash_set<Expr, ExprHash>;

bool Search(const Expr& expr, const Expr& part, Seen& seen) {
  constexpr int kShallow = 4;  // Such a node is quicker to search again than to remember.
  if (expr->depth <= part->depth) return expr == part;
  if (expr->depth > kShallow && !seen.insert(expr).second) return false;
  return std::ranges::any_of(expr->operands,
                             [&](const Expr& operand) { return Search(operand, part, seen); });
}

void VisitOnce(const Expr& expr, absl::FunctionRef<void(const Expr&)> visit, Seen& seen) {
  if (!seen.insert(expr).second) return;
  for (const Expr& operand : expr->operands) VisitOnce(operand, visit, seen);
  visit(expr);
}

struct Rewriter {
  absl::FunctionRef<std::optional<Expr>(const Expr&)> before;
  absl::FunctionRef<Expr(const Expr&)> after;
  absl::flat_hash_map<Expr, Expr, ExprHash> done = {};

  Expr Run(const Expr& expr) {
    if (const auto found = done.find(expr); found != done.end()) return found->second;
    std::optional<Expr> result = before(expr);
    if (!result) {
      Exprs operands;
      for (const Expr& operand : expr->operands) operands.push_back(Run(operand));
      result = after(WithOperands(expr, std::move(operands)));
    }
    return done.emplace(expr, *result).first->second;
  }
};

}  // namespace

void Visit(const Expr& expr, absl::FunctionRef<void(const Expr&)> visit) {
  Seen seen;
  VisitOnce(expr, visit, seen);
}

Expr Rewrite(const Expr& expr, absl::FunctionRef<Expr(const Expr&)> rewrite) {
  return Rewriter{[](const Expr&) { return std::optional<Expr>(); }, rewrite}.Run(expr);
}

Expr Replace(const Expr& expr, absl::FunctionRef<std::optional<Expr>(const Expr&)> replace) {
  return Rewriter{replace, [](const Expr& node) { return node; }}.Run(expr);
}

Expr Substitute(const Expr& expr, const ExprMap<Expr>& replacements) {
  return Replace(expr, [&](const Expr& node) {
    const auto found = replacements.find(node);
    return found == replacements.end() ? std::nullopt : std::optional(found->second);
  });
}

bool Contains(const Expr& expr, ExprKind kind) { return expr->kinds[static_cast<size_t>(kind)]; }

bool Contains(const Expr& expr, const Expr& part) {
  Seen seen;
  return Search(expr, part, seen);
}

Exprs DataChecks(const Expr& expr) {
  Exprs checks;
  Visit(expr, [&](const Expr& node) {
    if (!CanFail(node)) return;
    if (!IsDivision(node->kind) || Contains(node[1], ExprKind::kLoad)) checks.push_back(node);
  });
  return checks;
}

Exprs UnguardedReductions(const Expr& expr) {
  Exprs reductions;
  bool is_guarded = false;
  Visit(expr, [&](const Expr& node) {
    if (node.Is(ExprKind::kReduce)) reductions.push_back(node);
    is_guarded |= node.Is(ExprKind::kIfThenElse) && Contains(node, ExprKind::kReduce);
  });
  return is_guarded ? Exprs() : reductions;
}

Exprs FreeVariables(const Expr& expr) {
  Exprs variables;
  ExprSet bound;
  Visit(expr, [&](const Expr& node) {
    if (node.Is(ExprKind::kVariable)) variables.push_back(node);
    if (node.Is(ExprKind::kReduce)) bound.insert(node[0]);
  });
  std::erase_if(variables, [&](const Expr& variable) { return bound.contains(variable); });
  return variables;
}

Expr SharedCounters::Rename(const Expr& expr) {
  return Replace(expr, [&](const Expr& node) -> std::optional<Expr> {
    if (!node.Is(ExprKind::kReduce)) return std::nullopt;
    size_t level = 0;
    for (const Expr& variable : FreeVariables(node)) {
      if (levels_.contains(variable)) level = std::max(level, levels_.at(variable) + 1);
    }
    Exprs& counters = by_extent_[node[1]];
    while (counters.size() <= level) {
      counters.push_back(Symbol("k"));
      levels_.emplace(counters.back(), counters.size() - 1);
    }
    const Expr counter = counters[level];
    return WithOperands(node,
                        {counter, node[1], Rename(Substitute(node[2], {{node[0], counter}}))});
  });
}

}  // namespace limber::compiler
