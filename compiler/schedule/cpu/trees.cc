// One walk down a tree is a chain of loads that wait for each other. So a task takes many walks
// together, a level at a time and with no branch, and the processor overlaps them. With many rows,
// those are the walks of one tree, which stays in the cache. With few, they cover several trees.

#include "compiler/schedule/cpu/trees.h"

#include <utility>

#include "compiler/analysis/flatten.h"
#include "compiler/ir/loop/traverse.h"
#include "compiler/ops/nn/trees.h"
#include "compiler/schedule/cpu/cost.h"

namespace limber::compiler {

Body ScheduleTrees(const Loops& loops) {
  constexpr int64_t kRowsInTask = 128;
  constexpr int64_t kFewestWalks = 32;
  constexpr int64_t kStepCost = 6 * kAccessCost;
  const TreeEnsemble in(loops);
  const Expr task = Symbol("task");
  const Expr rows = Symbol("rows");
  const Expr most_trees = Symbol("most_trees");
  const Expr chunk = Symbol("chunk");
  const Expr trees = Symbol("trees");
  const Expr i = Symbol("i");
  const Expr k = Symbol("k");
  const Expr walk = Symbol("walk");
  const Expr row = task * kRowsInTask + i;
  const Expr tree = chunk * most_trees + k;
  const Buffer nodes = MakeBuffer("nodes", DType::kInt64, {kRowsInTask});
  const Buffer walk_rows = MakeBuffer("walk_rows", DType::kInt64, {kRowsInTask});
  const auto each_walk = [&](Body body) -> Stmt {
    return {For{k, trees, {{For{i, rows, std::move(body)}}}}};
  };
  const Expr node = Load(nodes, {k * rows + i});
  const Expr depth = Variable("depth", DType::kInt64);
  const Expr at = Variable("at", DType::kInt64);
  const Body step = {{Let{at, Load(nodes, {walk})}},
                     {Store{Load(nodes, {walk}), in.Next(Load(walk_rows, {walk}), at)}}};
  const Body each_chunk = {
      {Let{trees, Min(most_trees, in.trees() - chunk * most_trees)}},
      {Let{depth, Reduce(ExprKind::kMax, k, trees, in.Tree(tree, TreeEnsemble::kDepth))}},
      each_walk({{Store{node, in.Tree(tree, TreeEnsemble::kRoot)}},
                 {Store{Load(walk_rows, {k * rows + i}), row}}}),
      {For{Symbol("level"), depth, {{For{walk, Min(trees * rows, kRowsInTask), step}}}}},
      each_walk(in.Add(row, tree, node))};
  const Body body = {{Let{rows, Min(kRowsInTask, in.rows() - task * kRowsInTask)}},
                     {Let{most_trees, CeilDivide(kFewestWalks, Max(rows, 1))}},
                     {Allocate{nodes}},
                     {Allocate{walk_rows}},
                     {For{i, rows, in.Clear(row)}},
                     {For{chunk, CeilDivide(in.trees(), Max(most_trees, 1)), each_chunk}}};
  return {ParallelFor(task, CeilDivide(in.rows(), kRowsInTask),
                      Min(in.rows(), kRowsInTask) * in.steps() * kStepCost,
                      MapExprs(body, [](const Expr& expr) { return Flatten(expr, {}); }))};
}

}  // namespace limber::compiler
