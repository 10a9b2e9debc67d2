// A group computes a tile of 64 x 64 sums, and each of its threads 4 x 4 of those in registers:
//
//   for each slice of the depth:
//     copy both factors to shared memory, whatever expressions they are, with zeros past the edges
//     sums += left * right
//   result = the rest of the nest's expression   (the epilogue)

#include <utility>

#include "compiler/analysis/flatten.h"
#include "compiler/analysis/sum_of_products.h"
#include "compiler/ir/loop/long_sum.h"
#include "compiler/ir/loop/traverse.h"
#include "compiler/schedule/gpu/schedules.h"

namespace limber::compiler {
namespace {

constexpr int64_t kPatch = 4;
constexpr int64_t kSide = 16;  // In threads.
constexpr int64_t kTile = kPatch * kSide;
constexpr int64_t kSlice = 16;
// Keeps a patch aligned, and spreads a column of the tile over the banks of shared memory.
constexpr int64_t kPitch = kTile + kPatch;
// With fewer rows or columns, a tile would be nearly all padding.
constexpr int64_t kFewest = 4;
// A long sum takes twice the registers, so a depth that is known to be this short goes without.
constexpr int64_t kDeepestPlainSum = 8192;
constexpr int64_t kSlicesBetweenCarries = 64;

// One factor, with the rows or the columns that it alone uses.
struct Side {
  Side(const char* name, Expr expr, Axes own)
      : factor(std::move(expr)),
        axes(std::move(own)),
        extent(TotalExtent(axes)),
        tile{Symbol(absl::StrCat(name, "_tile")), Simplify(CeilDivide(extent, kTile))},
        staged(MakeBuffer(name, factor->dtype, {kSlice * kPitch})),
        place(Symbol(name)) {}

  Expr factor;
  Axes axes;
  Expr extent;
  Axis tile;
  Buffer staged;
  Expr place;  // A counter within the patch.
};

class Tiler {
 public:
  Tiler(const Nest& nest, const Sum& sum, Side left, Side right)
      : nest_(nest),
        sum_(sum),
        depth_(sum.taps),
        left_(std::move(left)),
        right_(std::move(right)),
        sums_(MakeBuffer("sums", sum.whole->dtype, {kPatch * kPatch})) {
    depth_.push_back({sum.depth.variable, Simplify(Max(sum.depth.extent, 0))});
  }

  Body Build(Axes groups, const Expr& given) const {
    const Expr slices = Symbol("slices");
    Body slice = Stage(left_);
    Append(slice, Stage(right_));
    Append(slice, {{Barrier{}}, Multiply(), {Barrier{}}});
    Body body = {{Allocate{left_.staged, true}}, {Allocate{right_.staged, true}}};
    const auto start = [&](const Expr& sum) {
      Append(body, {{Allocate{sum->buffer}}, OverPatch({{Store{sum, Integer(sum->dtype, 0)}}})});
    };
    Expr total = Total();
    start(total);
    if (IsFloat(total->dtype) &&
        !Analyzer().CanProve(LessEqual(TotalExtent(depth_), kDeepestPlainSum))) {
      const LongSum sum = {Load(MakeBuffer("high", total->dtype, sums_->shape), total->operands),
                           total};
      start(sum.high);
      slice.push_back({If{EndsBlock(slice_, kSlicesBetweenCarries), {OverPatch(Carry(sum))}}});
      total = sum.high + sum.low;
    }
    Append(body, {{For{slice_, slices, slice}}, OverPatch(Epilogue(total))});
    groups.insert(groups.end(), {left_.tile, right_.tile});
    return {{Let{slices, CeilDivide(TotalExtent(depth_), kSlice)}},
            LaunchGroups(groups, thread_, given, body)};
  }

 private:
  Expr Total() const { return Load(sums_, {left_.place * kPatch + right_.place}); }

  Expr InTile(const Side& side) const {
    const auto split = &side == &left_ ? FloorDivide : FloorModulo;
    return split(thread_.variable, kSide) * kPatch + side.place;
  }

  Stmt OverPatch(Body body) const {
    return {For{left_.place, kPatch, {{For{right_.place, kPatch, std::move(body)}}}}};
  }

  // Neighbouring threads take the way through the slice that is contiguous in memory.
  Body Stage(const Side& side) const {
    const Axis step = {Symbol("step"), kSlice};
    const Axis lane = {Symbol("lane"), kTile};
    const Expr k = Symbol("k");
    const Expr at = Symbol("at");
    const Expr along = AtPosition({side.axes, side.factor, side.factor}, at).value;
    const Expr element = AtPosition({depth_, along, along}, k).value;
    bool is_deep = false;
    Visit(side.factor, [&](const Expr& node) {
      is_deep |= node.Is(ExprKind::kLoad) && StrideAlong(node[0], sum_.depth.variable) == Expr(1);
    });
    const Expr exists = And(Less(at, side.extent), Less(k, TotalExtent(depth_)));
    return ShareOut(is_deep ? Axes{lane, step} : Axes{step, lane}, thread_,
                    {{Let{k, slice_ * kSlice + step.variable}},
                     {Let{at, side.tile.variable * kTile + lane.variable}},
                     {Store{Load(side.staged, {step.variable * kPitch + lane.variable}),
                            IfThenElse(exists, element, Integer(element->dtype, 0))}}});
  }

  Stmt Multiply() const {
    const Expr step = Symbol("step");
    const Expr a = Load(left_.staged, {step * kPitch + InTile(left_)});
    const Expr b = Load(right_.staged, {step * kPitch + InTile(right_)});
    const Expr next = IsFloat(a->dtype) ? Apply(ExprKind::kFma, {a, b, Total()}) : a * b + Total();
    return {For{step, kSlice, {OverPatch({{Store{Total(), next}}})}}};
  }

  Body Epilogue(const Expr& sum) const {
    const Expr row = Symbol("row");
    const Expr column = Symbol("column");
    const Expr total = Variable("total", sums_->dtype);
    Nest rest =
        AtPosition({left_.axes, nest_.target, Substitute(nest_.value, {{sum_.whole, total}})}, row);
    rest = AtPosition({right_.axes, rest.target, rest.value}, column);
    return {{Let{row, left_.tile.variable * kTile + InTile(left_)}},
            {Let{column, right_.tile.variable * kTile + InTile(right_)}},
            {Let{total, sum}},
            {If{And(Less(row, left_.extent), Less(column, right_.extent)), ToLoops(rest)}}};
  }

  const Nest& nest_;
  const Sum& sum_;
  Axes depth_;
  const Side left_;
  const Side right_;
  const Buffer sums_;
  const Axis thread_ = {Symbol("thread"), kSide* kSide};
  const Expr slice_ = Symbol("slice");
};

}  // namespace

std::optional<Body> LaunchContraction(const Nest& nest, const Expr& given) {
  const std::optional<Sum> sum = OnlySumOfProducts(nest);
  if (!sum || nest.axes.empty()) return std::nullopt;
  // The columns hold the last axis, so that a patch's stores are contiguous.
  const bool swaps = Contains(sum->factors[0], nest.axes.back().variable);
  const Expr& left = sum->factors[swaps ? 1 : 0];
  const Expr& right = sum->factors[swaps ? 0 : 1];
  const auto [batch, rows, columns] = SortAxes(nest.axes, left, right);
  const Expr pays = Simplify(
      And(LessEqual(kFewest, TotalExtent(rows)), LessEqual(kFewest, TotalExtent(columns))));
  if (pays.IsLiteral(0)) return std::nullopt;
  Body tiled =
      Tiler(nest, *sum, {"left", left, rows}, {"right", right, columns}).Build(batch, given);
  if (pays.IsLiteral(1)) return tiled;
  return Body{{If{pays, std::move(tiled), {LaunchNest(nest, given)}}}};
}

}  // namespace limber::compiler
