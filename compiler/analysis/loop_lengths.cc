// Upper bounds on extents, and counts of steps.

#include "compiler/analysis/loop_lengths.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "compiler/ir/loop/traverse.h"

namespace limber::compiler {
namespace {

constexpr double kUnbounded = std::numeric_limits<double>::infinity();
// A helper cannot poll. Schedules give it one block of a product, which takes under a millisecond.
constexpr int64_t kHelperSteps = 1 << 13;

// What a loop adds to the steps of the loop around it.
int64_t UncountedSteps(const LoopLength& loop) {
  return loop.is_long() ? 0 : static_cast<int64_t>(std::max(loop.iterations, 0.0)) * loop.steps;
}

}  // namespace

LoopLengths::LoopLengths(const Body& kernel) {
  // A schedule may define one variable in several places.
  const auto define = [&](const Expr& variable, const Expr& at_most) {
    const double bound = UpperBound(at_most);
    double& known = upper_bounds_.try_emplace(variable, bound).first->second;
    known = std::max(known, bound);
  };
  VisitStmts(kernel, [&](const Stmt& stmt) {
    if (const Let* let = stmt.As<Let>()) define(let->variable, let->value);
    if (const For* loop = stmt.As<For>()) define(loop->variable, loop->extent);
  });
}

LoopLength LoopLengths::Of(const For& loop) const {
  return {UpperBound(loop.extent), std::min(Steps(loop.body) + 1, kStepsBetweenPolls)};
}

LoopLength LoopLengths::Of(const Expr& reduction) const {
  return {UpperBound(reduction[1]), std::min(Steps(reduction[2]) + 1, kStepsBetweenPolls)};
}

// It knows the forms in which schedules cut an axis into blocks, vectors and tails.
double LoopLengths::UpperBound(const Expr& expr) const {
  if (expr->dtype != DType::kInt64) return kUnbounded;
  ExprMap<double> bounds;
  const auto bound_of = [&](const Expr& node) {
    if (node->dtype != DType::kInt64) return kUnbounded;
    const auto operand = [&](size_t i) { return bounds.at(node[i]); };
    const auto has_divisor = [&] { return node[1].AsInteger() > 0; };
    switch (node->kind) {
      case ExprKind::kInteger:
        return static_cast<double>(node->integer);
      case ExprKind::kVariable:
        return upper_bounds_.contains(node) ? upper_bounds_.at(node) : kUnbounded;
      case ExprKind::kAdd:
        return operand(0) + operand(1);
      case ExprKind::kMin:
        return std::min(operand(0), operand(1));
      case ExprKind::kMax:
        return std::max(operand(0), operand(1));
      case ExprKind::kFloorDivide:
        return has_divisor() ? std::floor(operand(0) / operand(1)) : kUnbounded;
      case ExprKind::kFloorModulo:
        return has_divisor() ? operand(1) - 1 : kUnbounded;
      default:
        return kUnbounded;
    }
  };
  Visit(expr, [&](const Expr& node) { bounds.emplace(node, bound_of(node)); });
  return bounds.at(expr);
}

int64_t LoopLengths::Steps(const Expr& expr) const {
  int64_t steps = 0;
  Replace(expr, [&](const Expr& node) -> std::optional<Expr> {
    ++steps;
    if (!node.Is(ExprKind::kReduce)) return std::nullopt;
    steps += UncountedSteps(Of(node));
    return node;
  });
  return steps;
}

int64_t LoopLengths::Steps(const Body& body) const {
  int64_t steps = 0;
  const auto add_expr = [&](const Expr& expr) {
    steps += Steps(expr);
    return expr;
  };
  const auto add_body = [&](const Body& nested) {
    steps += Steps(nested);
    return Body();
  };
  for (const Stmt& stmt : body) {
    if (const For* loop = stmt.As<For>()) {
      steps += Steps(loop->extent) + UncountedSteps(Of(*loop));
    } else if (stmt.As<Invoke>() != nullptr) {
      steps += kHelperSteps;
    } else {
      MapChildren(stmt, add_expr, add_body);
    }
  }
  return steps;
}

}  // namespace limber::compiler
