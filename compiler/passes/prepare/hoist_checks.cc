// A linear index is at its extremes in the corners of its loops. The distances to them are computed
// as sizes, so an index that would wrap around is an error too.

#include "compiler/passes/prepare/hoist_checks.h"

#include <utility>

#include "compiler/ir/loop/nest.h"
#include "compiler/ir/loop/traverse.h"

namespace limber::compiler {
namespace {

std::optional<ExprKind> AsSizeKind(ExprKind kind) {
  if (kind == ExprKind::kAdd) return ExprKind::kSizeAdd;
  if (kind == ExprKind::kSubtract) return ExprKind::kSizeSubtract;
  return kind == ExprKind::kMultiply ? std::optional(ExprKind::kSizeMultiply) : std::nullopt;
}

Expr AsSize(const Expr& expr) {
  return Rewrite(expr, [](const Expr& node) {
    const std::optional<ExprKind> kind = AsSizeKind(node->kind);
    return kind ? Apply(*kind, node->operands) : node;
  });
}

class Hoister {
 public:
  explicit Hoister(Body& result) : result_(result) {}

  // Appends the checks for one statement of the kernel's top level, and then the statement.
  void Add(const Stmt& top) {
    VisitStmts({top}, [&](const Stmt& stmt) {
      if (const Let* let = stmt.As<Let>()) varying_.insert(let->variable);
      if (const For* loop = stmt.As<For>()) varying_.insert(loop->variable);
    });
    // The kernel may have been through here before.
    const If* branch = top.As<If>();
    for (const Stmt& stmt : branch != nullptr ? branch->then_body : Body{top}) {
      const Let* let = stmt.As<Let>();
      if (let != nullptr)
        made_[branch != nullptr ? branch->condition : Boolean(true)].insert(let->value);
    }
    Stmt rewritten = Run(top, {});
    result_.push_back(std::move(rewritten));
  }

 private:
  // Whether `expr` is made of sums and products of the kernel's scalars. However a schedule
  // rearranges those, their value stays the one that was checked.
  bool IsInvariant(const Expr& expr) const {
    bool is_invariant = true;
    Visit(expr, [&](const Expr& node) {
      is_invariant &= node->operands.empty() ? !varying_.contains(node) && !node.Is(ExprKind::kLoad)
                                             : AsSizeKind(node->kind).has_value();
    });
    return is_invariant;
  }

  Stmt Run(const Stmt& stmt, Axes loops) {
    const For* loop = stmt.As<For>();
    const bool enters = loop != nullptr && IsInvariant(loop->extent);
    const Axes outside = loops;
    if (enters) loops.push_back({loop->variable, loop->extent});
    return MapChildren(
        stmt, [&](const Expr& expr) { return Run(expr, outside, stmt.location); },
        [&](const Body& body) {
          if (!enters) return body;
          Body result;
          for (const Stmt& inner : body) result.push_back(Run(inner, loops));
          return result;
        });
  }

  Expr Run(const Expr& root, const Axes& loops, const Location& location) {
    return Replace(root, [&](const Expr& node) -> std::optional<Expr> {
      if (node.Is(ExprKind::kIfThenElse)) return node;
      if (node.Is(ExprKind::kReduce)) {
        if (!IsInvariant(node[1])) return node;
        varying_.insert(node[0]);
        Axes inner = loops;
        inner.push_back({node[0], node[1]});
        return WithOperands(node, {node[0], node[1], Run(node[2], inner, location)});
      }
      const bool is_hoisted =
          node.Is(ExprKind::kCheckedIndex) && !loops.empty() && Hoist(node, loops, location);
      return is_hoisted ? std::optional(node[0]) : std::nullopt;
    });
  }

  bool Hoist(const Expr& check, const Axes& loops, const Location& location) {
    ExprMap<Expr> origin;
    for (const Axis& loop : loops) origin.emplace(loop.variable, 0);
    Expr lowest = Substitute(check[0], origin);
    Expr highest = lowest;
    if (!IsInvariant(lowest)) return false;
    if (!IsInvariant(check[1]) || !IsInvariant(check[2])) return false;
    for (const Axis& loop : loops) {
      const std::optional<Expr> stride = StrideAlong(check[0], loop.variable);
      if (!stride || !IsInvariant(*stride)) return false;
      if (stride->IsLiteral(0)) continue;
      const Expr last = loop.extent - 1;
      const Expr travel =
          stride->IsLiteral(1) ? last : Apply(ExprKind::kSizeMultiply, {*stride, last});
      lowest = Apply(ExprKind::kSizeAdd, {lowest, Min(travel, 0)});
      highest = Apply(ExprKind::kSizeAdd, {highest, Max(travel, 0)});
    }
    Expr runs = Boolean(true);
    for (const Axis& loop : loops) runs = And(runs, Less(0, AsSize(loop.extent)));
    Body checks;
    for (const Expr& corner : {lowest, highest}) {
      const Expr checked = WithOperands(check, {corner, check[1], check[2]});
      if (!made_[runs].insert(checked).second) continue;
      checks.push_back({Let{Variable("corner", DType::kInt64), checked}, location});
    }
    if (!checks.empty()) Append(result_, Guarded(runs, std::move(checks)));
    return true;
  }

  Body& result_;
  ExprSet varying_;
  ExprMap<ExprSet> made_;  // The checks so far, by the condition that they are under.
};

}  // namespace

Body HoistChecks(const Body& body) {
  Body result;
  Hoister hoister(result);
  for (const Stmt& stmt : body) hoister.Add(stmt);
  return result;
}

}  // namespace limber::compiler
