// Bags go to threads, and rows into vectors. A large table is not in the cache, so each row is
// fetched some indices ahead.

#include "compiler/schedule/cpu/bags.h"

#include "compiler/analysis/flatten.h"
#include "compiler/ir/loop/traverse.h"
#include "compiler/ops/nn/embedding_bag.h"
#include "compiler/schedule/cpu/cost.h"
#include "compiler/schedule/cpu/vectorize.h"

namespace limber::compiler {

Body ScheduleBags(const Loops& loops, const vm::Target& target) {
  constexpr int64_t kIndicesAhead = 16;
  constexpr int64_t kLineBytes = 64;
  const Atom& table = loops.arguments[BagLoops::kTable];
  const Atom& indices = loops.arguments[BagLoops::kIndices];
  const Expr& bags = loops.result->shape[0];
  const Expr& width = loops.result->shape[1];
  const auto flat = [](const Expr& expr) { return Flatten(expr, {}); };
  const auto along_row = [&](const Expr& column, const Store& store) {
    const int lanes = LanesFor({{{column, width}}, store.target, store.value}, target);
    return VectorizeLoop({column, width}, MapExprs({{store}}, flat), lanes);
  };
  const auto fetch = [&](const Expr& position) {
    const Expr later = Min(position + kIndicesAhead, indices.shape()[0] - 1);
    const Expr row = Cast(DType::kInt64, loops.read(indices, {later}));
    const Expr line = Symbol("line");
    const int64_t step = kLineBytes / ByteSize(table.dtype());
    return Body{
        {For{line, CeilDivide(width, step), {{Prefetch{loops.read(table, {row, line * step})}}}}}};
  };
  const Expr bag = Symbol("bag");
  const Expr members = CeilDivide(indices.shape()[0], Max(bags, 1)) + 1;
  return {ParallelFor(bag, bags, members * width * (2 * kAccessCost),
                      MapExprs(BagLoops{loops, along_row, fetch}.Combine(bag), flat))};
}

}  // namespace limber::compiler
