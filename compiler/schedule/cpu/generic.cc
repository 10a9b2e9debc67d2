// Chooses what runs in vectors and what on threads.

#include "compiler/schedule/cpu/generic.h"

#include <algorithm>
#include <utility>

#include "compiler/analysis/flatten.h"
#include "compiler/ir/loop/traverse.h"
#include "compiler/schedule/cpu/cost.h"
#include "compiler/schedule/cpu/rows.h"
#include "compiler/schedule/cpu/vectorize.h"
#include "vm/format/kernel_abi.h"

namespace limber::compiler {
namespace {

// A parallel iteration starts by dividing its number into indices, so it should do this much.
constexpr int64_t kLeastIterationCost = 4000;
// The share of a lone long axis that one iteration takes.
constexpr int64_t kChunkCost = 100'000;
// A load that follows a masked store waits for the cache, which takes longer than a few lighter
// iterations. This is below the cost of any function that vectors compute in a way of their own.
constexpr int64_t kLightCost = 50;

// Whether the innermost axis should be vectorised, rather than the reductions inside it.
bool PrefersAxis(const Nest& nest, int lanes) {
  if (nest.axes.empty()) return false;
  const Expr& axis = nest.axes.back().variable;
  bool prefers = true;
  Visit(nest.value, [&](const Expr& reduction) {
    if (!reduction.Is(ExprKind::kReduce) || !Contains(reduction, axis)) return;
    if (reduction[1].AsInteger().value_or(lanes) < lanes) return;
    Visit(reduction[2], [&](const Expr& node) {
      if (!node.Is(ExprKind::kLoad)) return;
      const Expr across = StrideAlong(node[0], axis).value_or(-1);
      const Expr along = StrideAlong(node[0], reduction[0]).value_or(-1);
      if (along.IsLiteral(1) && !across.IsLiteral(0) && !across.IsLiteral(1)) prefers = false;
    });
  });
  return prefers;
}

// A loop with no other around it: threads take it in chunks.
Body VectorizeInChunks(const For& loop, int lanes) {
  const Expr cost = CostOf(loop.body);
  const bool is_light = cost.AsInteger().value_or(kLightCost) < kLightCost;
  const auto at_once = [&](const Expr& extent) {
    return VectorizeLoop({loop.variable, extent}, loop.body, lanes, 0,
                         is_light ? Tail::kNarrower : Tail::kMasked);
  };
  if (Analyzer().CanProve(Less(loop.extent * cost, vm::kSerialCost))) return at_once(loop.extent);
  // Whole cache lines, so that threads share none.
  const int64_t step = 4 * int64_t{lanes};
  const int64_t size = (kChunkCost / cost.AsInteger().value_or(kChunkCost) / step + 1) * step;
  const Expr chunk = Symbol("chunk");
  const Expr length = Symbol("length");
  Body body = {{Let{length, Min(loop.extent - chunk * size, size)}}};
  Append(body, VectorizeLoop({loop.variable, length}, loop.body, lanes, chunk * size));
  Body in_chunks = {
      ParallelFor(chunk, CeilDivide(loop.extent, size), cost * size, std::move(body))};
  if (!is_light || loop.extent.AsInteger()) return in_chunks;
  // Counting the chunks would take longer than a few light iterations.
  return {
      {If{LessEqual(loop.extent, size), at_once(Min(loop.extent, size)), std::move(in_chunks)}}};
}

bool HasReduction(const Body& body) {
  bool found = false;
  VisitExprs(body, [&](const Expr& expr) { found = found || Contains(expr, ExprKind::kReduce); });
  return found;
}

// A reduction in each lane waits for its last term, and its loop and guards cost as much as a term.
// So it takes several registers at a time, as far as they can be filled.
Body VectorizeAroundReductions(const For& loop, int lanes) {
  Body body;
  Expr done = 0;
  if (HasReduction(loop.body)) {
    const int width = kAccumulators * lanes;
    done = Simplify(FloorDivide(Max(loop.extent, 0), width) * width);
    if (!done.IsLiteral(0)) body = VectorizeLoop({loop.variable, done}, loop.body, width);
  }
  const Expr rest = Simplify(loop.extent - done);
  if (rest.IsLiteral(0)) return body;
  Append(body, VectorizeLoop({loop.variable, rest}, loop.body, lanes, done));
  return body;
}

class Scheduler {
 public:
  Scheduler(const Nest& nest, int lanes)
      : lanes_(lanes), axes_(nest.axes), levels_(PlaceValues(nest)) {
    if (!PrefersAxis(nest, lanes)) return;
    // From here on the innermost axis is not among `axes_`: its loops are in the last level.
    const Body inside = std::move(levels_.back());
    levels_.pop_back();
    levels_.back() = StageRow(levels_.back(), axes_.back(), inside);
    axes_.pop_back();
  }

  Body Run() const {
    Body result = Vectorized(levels_[0], axes_.empty());
    if (axes_.empty()) return result;
    const size_t depth = ParallelDepth();
    const Axes shared(axes_.begin(), axes_.begin() + static_cast<ptrdiff_t>(depth));
    const Expr task = Symbol("task");
    const ExprMap<Expr> indices = SplitPosition(task, shared);
    Body body;
    for (size_t i = 0; i < depth; ++i) {
      body.push_back({Let{axes_[i].variable, indices.at(axes_[i].variable)}});
      if (i + 1 < depth) Append(body, Vectorized(levels_[i + 1], false));
    }
    Append(body, From(depth, [&](const Body& level) { return Vectorized(level, false); }));
    result.push_back(ParallelFor(task, TotalExtent(shared), CostFrom(depth), std::move(body)));
    return result;
  }

 private:
  // The code inside the first `depth` loops.
  Body From(size_t depth, absl::FunctionRef<Body(const Body&)> map) const {
    std::vector<Body> levels;
    for (size_t i = depth; i < levels_.size(); ++i) levels.push_back(map(levels_[i]));
    return WrapInLoops(Axes(axes_.begin() + static_cast<ptrdiff_t>(depth), axes_.end()), levels);
  }

  Expr CostFrom(size_t depth) const {
    return CostOf(From(depth, [](const Body& level) { return level; }));
  }

  // How many outer axes make up the parallel loop. Its iterations repeat whatever lies between
  // those axes, so it stops at the first reduction.
  size_t ParallelDepth() const {
    size_t depth = 1;
    while (depth < axes_.size() && !HasReduction(levels_[depth]) &&
           !Analyzer().CanProve(Less(CostFrom(depth + 1), kLeastIterationCost))) {
      ++depth;
    }
    return depth;
  }

  Body Vectorized(const Body& level, bool in_chunks) const {
    Body result;
    for (const Stmt& stmt : level) {
      const For* loop = stmt.As<For>();
      if (loop == nullptr) {
        Append(result, MapExprs({stmt}, [&](const Expr& expr) {
                 return VectorizeReductions(expr, lanes_);
               }));
      } else if (in_chunks) {
        Append(result, VectorizeInChunks(*loop, lanes_));
      } else {
        Append(result, VectorizeAroundReductions(*loop, lanes_));
      }
    }
    return result;
  }

  int lanes_;
  Axes axes_;
  std::vector<Body> levels_;
};

}  // namespace

Body ScheduleGeneric(const Nest& nest, const vm::Target& target) {
  return Scheduler(MergeAxes(nest), LanesFor(nest, target)).Run();
}

}  // namespace limber::compiler
