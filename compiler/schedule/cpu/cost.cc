// The cost model.

#include "compiler/schedule/cpu/cost.h"

#include <utility>

#include "compiler/analysis/flatten.h"
#include "compiler/ir/arith/analyzer.h"
#include "compiler/ir/loop/traverse.h"
#include "vm/format/kernel_abi.h"

namespace limber::compiler {
namespace {

constexpr int64_t kOperationCost = 2;
constexpr int64_t kDivisionCost = 12;
constexpr int64_t kFunctionCost = 40;
// Stands in for a loop length that is known only inside the loop nest.
constexpr int64_t kUnknownExtent = 64;

int64_t OwnCost(const Expr& node) {
  if (node.Is(ExprKind::kLoad)) return kAccessCost;
  if (node->operands.empty() || node->dtype == DType::kInt64) return 0;
  if (node.Is(ExprKind::kDivide) || node.Is(ExprKind::kSqrt)) return kDivisionCost;
  const bool is_function = node->kind >= ExprKind::kExp && node->kind <= ExprKind::kAtan2;
  return is_function || node.Is(ExprKind::kPower) ? kFunctionCost : kOperationCost;
}

Expr Times(const Expr& extent, const Expr& cost) {
  return (Contains(extent, ExprKind::kLoad) ? kUnknownExtent : extent) * cost;
}

// A branch that tests a value and keeps it. Its other side mends rare cases.
bool KeepsTestedValue(const Expr& node) {
  return node.Is(ExprKind::kIfThenElse) && !node[1]->operands.empty() &&
         Contains(node[2], ExprKind::kReduce) && Contains(node[0], node[1]);
}

}  // namespace

Expr CostOf(const Expr& expr) {
  int64_t straight = 0;
  Expr loops = 0;
  Replace(expr, [&](const Expr& node) -> std::optional<Expr> {
    straight += OwnCost(node);
    if (KeepsTestedValue(node)) {
      loops = loops + CostOf(node[0]);
      return node;
    }
    if (!node.Is(ExprKind::kReduce)) return std::nullopt;
    loops = loops + Times(node[1], CostOf(node[2]) + kOperationCost);
    return node;
  });
  return Simplify(loops + straight);
}

Expr CostOf(const Body& body) {
  Expr total = 0;
  for (const Stmt& stmt : body) {
    if (const Let* let = stmt.As<Let>()) total = total + CostOf(let->value);
    if (const Store* store = stmt.As<Store>()) total = total + CostOf(store->value) + kAccessCost;
    if (const For* loop = stmt.As<For>()) total = total + Times(loop->extent, CostOf(loop->body));
    total = Simplify(total);
  }
  return total;
}

Stmt ParallelFor(const Expr& variable, const Expr& extent, const Expr& cost, Body body) {
  For loop{variable, Simplify(extent), std::move(body)};
  if (!Analyzer().CanProve(Or(Less(extent * cost, vm::kSerialCost), LessEqual(extent, 1)))) {
    loop.parallel_cost = Simplify(cost);
  }
  return {std::move(loop)};
}

Stmt ParallelFor(const Axes& axes, const Expr& cost, Body body) {
  const Expr task = Symbol("task");
  const ExprMap<Expr> indices = SplitPosition(task, axes);
  Body whole;
  for (const Axis& axis : axes) {
    whole.push_back({Let{axis.variable, Simplify(indices.at(axis.variable))}});
  }
  Append(whole, std::move(body));
  return ParallelFor(task, TotalExtent(axes), cost, std::move(whole));
}

}  // namespace limber::compiler
