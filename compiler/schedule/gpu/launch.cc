// Ways to spread iterations over groups and threads.

#include <utility>

#include "compiler/analysis/flatten.h"
#include "compiler/ir/loop/traverse.h"
#include "compiler/schedule/gpu/schedules.h"

namespace limber::compiler {

Body AtCombination(const Axes& axes, const Expr& position, Body body) {
  const Expr named = Symbol("position");  // Which says that it is not negative.
  const ExprMap<Expr> indices = SplitPosition(named, axes);
  Body result = {{Let{named, position}}};
  for (const Axis& axis : axes) result.push_back({Let{axis.variable, indices.at(axis.variable)}});
  Append(result, std::move(body));
  return result;
}

Stmt LaunchSerially(Body body) {
  return {Launch{Symbol("group"), Symbol("thread"), 1, 1, Boolean(true), std::move(body)}};
}

Stmt LaunchThreads(const Axes& axes, const Expr& given, Body body) {
  constexpr int kThreads = 256;
  if (axes.empty()) return LaunchSerially(std::move(body));
  const Expr group = Symbol("group");
  const Expr thread = Symbol("thread");
  const Expr position = group * kThreads + thread;
  const Expr total = TotalExtent(axes);
  return {Launch{group, thread, Simplify(CeilDivide(total, kThreads)), kThreads, given,
                 Guarded(Less(position, total), AtCombination(axes, position, std::move(body)))}};
}

Stmt LaunchGroups(const Axes& axes, const Axis& thread, const Expr& given, Body body) {
  const Expr group = Symbol("group");
  return {Launch{group, thread.variable, TotalExtent(axes),
                 static_cast<int>(thread.extent->integer), given,
                 AtCombination(axes, group, std::move(body))}};
}

Body ShareOut(const Axes& axes, const Axis& thread, Body body) {
  const Expr total = TotalExtent(axes);
  const Expr turn = Symbol("turn");
  const Expr position = turn * thread.extent + thread.variable;
  const Expr is_even = Simplify(Equal(FloorModulo(total, thread.extent), 0));
  const Expr exists = is_even.IsLiteral(1) ? is_even : Less(position, total);
  return {{For{turn, Simplify(CeilDivide(total, thread.extent)),
               Guarded(exists, AtCombination(axes, position, std::move(body)))}}};
}

}  // namespace limber::compiler
