// A task takes one key head, and neighbouring rows of one sequence, through that sequence's pages.
// So each page is read once for all the queries that share it, and pages that no row sees are
// skipped. Each query keeps its greatest score so far, and its sums relative to that.
//
// A query's result does not depend on the other rows of its task. Pages start at the same positions
// for all, every sum has a fixed order, and a key that the query does not see adds exactly 0.

#include "compiler/schedule/cpu/paged_attention.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "compiler/analysis/flatten.h"
#include "compiler/analysis/match_attention.h"
#include "compiler/ir/arith/vector_math.h"
#include "compiler/ir/loop/traverse.h"
#include "compiler/ops/nn/paged_attention.h"
#include "compiler/schedule/cpu/cost.h"
#include "compiler/schedule/cpu/microkernel.h"
#include "compiler/schedule/cpu/vectorize.h"

namespace limber::compiler {
namespace {

constexpr int64_t kQueriesInTask = 48;
constexpr int64_t kLargestGroup = 96;
constexpr int64_t kLargestPage = 128;

class PagedTask {
 public:
  PagedTask(const PagedAttention& in, const vm::Target& target)
      : in_(in),
        score_tile_(DividingTile(target, page_size_)),
        value_tile_(DividingTile(target, head_size_)) {}

  // There is a task for every row, but only the first row of a run has work.
  Stmt Build(Program& program) const {
    const Expr before = in_.Sequence(Max(first_row_ - 1, 0));
    const Expr starts_run =
        Or(Equal(FloorModulo(first_row_, most_rows_), 0), NotEqual(before, sequence_));
    Body body = {{Let{sequence_, in_.Sequence(first_row_)}}, {If{starts_run, Run(program)}}};
    const Expr cost = in_.table_width() * page_size_ * head_size_ * 4 * kAccessCost;
    return ParallelFor({{head_, in_.key_heads()}, {first_row_, in_.rows()}}, cost,
                       MapExprs(body, [](const Expr& expr) { return Flatten(expr, {}); }));
  }

 private:
  static constexpr DType kFloat = DType::kFloat32;

  static Buffer Array(const char* name, int64_t size) { return MakeBuffer(name, kFloat, {size}); }

  // Combines a value of each row of the run.
  Expr OverRows(ExprKind combiner, const Expr& count,
                absl::FunctionRef<Expr(const Expr&)> value) const {
    const Expr i = Symbol("i");
    return Reduce(combiner, i, count, value(first_row_ + i));
  }

  // The tiles' sums are stored panel by panel.
  Expr InPanels(const Buffer& array, const Tile& tile, const Expr& panel, const Expr& lane) const {
    return Load(array, {(panel * capacity_ + query_) * tile.columns + lane});
  }
  Expr Row() const { return first_row_ + FloorDivide(query_, group_); }
  Expr Head() const { return head_ * group_ + FloorModulo(query_, group_); }
  Stmt ForEachQuery(Body body) const { return {For{query_, rows_ * group_, std::move(body)}}; }
  Body ForEachSum(absl::FunctionRef<Store(const Expr& sum, const Expr& depth)> store) const {
    const Expr sum = InPanels(sums_, value_tile_, panel_, lane_);
    const Store each = store(sum, panel_ * value_tile_.columns + lane_);
    return VectorizeNest(
        Flatten(Nest{{{panel_, head_size_ / value_tile_.columns}, {lane_, value_tile_.columns}},
                     each.target,
                     each.value}),
        value_tile_.lanes);
  }
  // A query's total is kept in lanes until the end.
  Expr Totals() const { return Load(totals_, {Ramp(query_ * lanes(), 1, lanes())}); }
  // Several registers, so that their exponentials do not wait for each other.
  int lanes() const {
    return static_cast<int>(std::gcd<int64_t>(kAccumulators * score_tile_.lanes, page_size_));
  }

  Body Run(Program& program) const {
    const Expr limit =
        Min(most_rows_ - FloorModulo(first_row_, most_rows_), in_.rows() - first_row_);
    const Expr other = OverRows(ExprKind::kMin, limit, [&](const Expr& row) {
      return Select(Equal(in_.Sequence(row), sequence_), most_rows_, row - first_row_);
    });
    Body body = {{Let{rows_, Min(other, limit)}}};
    for (const Buffer& array : {queries_, scores_, weights_, sums_, greatest_, totals_})
      body.push_back({Allocate{array}});
    Body start = VectorizeNest(Flatten(Nest{{{lane_, head_size_}},
                                            Load(queries_, {query_ * head_size_ + lane_}),
                                            in_.ScaledQuery(Row(), Head(), lane_)}),
                               value_tile_.lanes);
    Append(start,
           ForEachSum([](const Expr& sum, const Expr&) { return Store{sum, Real(kFloat, 0)}; }));
    start.push_back({Store{Load(greatest_, {query_}), LowestScore()}});
    start.push_back({Store{Totals(), Broadcast(Real(kFloat, 0), lanes())}});
    body.push_back(ForEachQuery(std::move(start)));

    const Expr first_page = Variable("first_page", DType::kInt64);
    const Expr step = Symbol("step");
    const auto unless_empty = [&](const Expr& row, const Expr& value, int64_t otherwise) {
      return Select(Less(in_.Begin(row), in_.End(row)), value, otherwise);
    };
    const Expr begin = OverRows(ExprKind::kMin, rows_, [&](const Expr& row) {
      return unless_empty(row, in_.Begin(row), INT32_MAX);
    });
    const Expr end = OverRows(ExprKind::kMax, rows_, [&](const Expr& row) {
      return unless_empty(row, in_.End(row), INT32_MIN);
    });
    Body page = {{Let{number_, first_page + step}}};
    Append(page, Page(program));
    body.push_back({Let{first_page, FloorDivide(begin, page_size_)}});
    body.push_back({For{step, CeilDivide(end, page_size_) - first_page, std::move(page)}});

    const Expr total = Variable("total", kFloat);
    Body finish = {{Let{total, Max(ReduceLanes(ExprKind::kAdd, Totals()), 1)}}};
    Append(finish, ForEachSum([&](const Expr& sum, const Expr& depth) {
             return Store{in_.Result(Row(), Head(), depth), sum / total};
           }));
    body.push_back(ForEachQuery(std::move(finish)));
    return body;
  }

  // The places of this page that `row` sees.
  Expr Low(const Expr& row) const {
    return Min(Max(in_.Begin(row) - number_ * page_size_, 0), page_size_);
  }
  Expr High(const Expr& row) const {
    return Min(Max(in_.End(row) - number_ * page_size_, 0), page_size_);
  }

  Body Page(Program& program) const {
    const ProductCounters& at = Counters();
    const Expr low = Symbol("low");
    const Expr high = Symbol("high");
    const Expr page = Variable("page", DType::kInt64);
    const Expr next = Variable("next", DType::kInt64);
    const auto flat = [](const Expr& expr) { return Flatten(expr, {}); };
    const Expr key_column = panel_ * score_tile_.columns;
    const Expr value_column = panel_ * value_tile_.columns;
    const Stmt scores = InvokeMicrokernel(
        program, score_tile_,
        {.left = Load(queries_, {0}),
         .row_stride = head_size_,
         .depth_stride = 1,
         .panel = flat(Cast(kFloat, in_.Key(page, head_, key_column + at.lane, at.step))),
         .sums = Load(scores_, {key_column * capacity_}),
         .rows = rows_ * group_,
         .depth = head_size_,
         .accumulates = Boolean(false),
         .prefetches = true,
         .next = flat(in_.Value(page, head_, key_column, 0))});
    const Stmt sums = InvokeMicrokernel(
        program, value_tile_,
        {.left = Load(weights_, {low}),
         .row_stride = page_size_,
         .depth_stride = 1,
         .panel = flat(Cast(kFloat, in_.Value(page, head_, low + at.step, value_column + at.lane))),
         .sums = Load(sums_, {value_column * capacity_}),
         .rows = rows_ * group_,
         .depth = high - low,
         .accumulates = Boolean(true),
         .prefetches = true,
         .next = flat(in_.Key(next, head_, 0, value_column))});
    const Body seen = {
        {Let{page, in_.Page(sequence_, number_)}},
        {Let{next, in_.UncheckedPage(sequence_, Min(number_ + 1, in_.table_width() - 1))}},
        {For{panel_, CeilDivide(high, score_tile_.columns), {scores}}},
        ForEachQuery(Gather()),
        ForEachQuery(Weigh()),
        {For{panel_, head_size_ / value_tile_.columns, {sums}}}};
    const auto sees = [&](const Expr& row) { return Less(Low(row), High(row)); };
    return {{Let{low, OverRows(ExprKind::kMin, rows_,
                               [&](const Expr& row) {
                                 return Select(sees(row), Low(row), page_size_);
                               })}},
            {Let{high, OverRows(ExprKind::kMax, rows_,
                                [&](const Expr& row) { return Select(sees(row), High(row), 0); })}},
            {If{Less(low, high), seen}}};
  }

  Expr Weights(const Expr& first, int count) const {
    return Load(weights_, {Ramp(query_ * page_size_ + first, 1, count)});
  }

  // Gathers one query's scores for the page, and raises its greatest score to theirs.
  Body Gather() const {
    const int width = score_tile_.lanes;
    const auto narrow = [](const Expr& place) { return Cast(DType::kInt32, place); };
    const Expr low = Symbol("low");
    const Expr high = Symbol("high");
    Body whole;
    Body partial;
    Exprs scores;
    for (int64_t first = 0; first < page_size_; first += width) {
      const Expr score = InPanels(scores_, score_tile_, first / score_tile_.columns,
                                  Ramp(first % score_tile_.columns, 1, width));
      const Expr place = Ramp(narrow(first), narrow(1), width);
      const Expr is_seen = And(LessEqual(narrow(low), place), Less(place, narrow(high)));
      scores.push_back(Weights(first, width));
      whole.push_back({Store{scores.back(), score}});
      partial.push_back(
          {Store{scores.back(), Select(is_seen, score, Identity(ExprKind::kMax, kFloat))}});
    }
    // This maximum may miss a score if there is a NaN, which reaches the total all the same.
    for (size_t i = 0; i + 1 < scores.size(); i += 2)
      scores.push_back(Select(Less(scores[i], scores[i + 1]), scores[i + 1], scores[i]));
    const Expr most = Variable("most", kFloat, width);
    const Expr greatest = Load(greatest_, {query_});
    const Expr scale = Variable("scale", kFloat);
    const Expr raised = Variable("raised", kFloat);
    Body rescale = {{Let{raised, ReduceLanes(ExprKind::kMax, most)}},
                    {Let{scale, SoftmaxWeight(greatest - raised)}},
                    {Store{greatest, raised}},
                    {Store{Totals(), Totals() * scale}}};
    Append(rescale,
           ForEachSum([&](const Expr& sum, const Expr&) { return Store{sum, sum * scale}; }));
    return {{Let{low, Low(Row())}},
            {Let{high, High(Row())}},
            {If{Less(high - low, page_size_), std::move(partial), std::move(whole)}},
            {Let{most, scores.back()}},
            {If{ReduceLanes(ExprKind::kMax, Less(greatest, most)), std::move(rescale)}}};
  }

  // Turns those scores into weights.
  Body Weigh() const {
    const Expr weights = Weights(lane_ * lanes(), lanes());
    return {{For{lane_,
                 page_size_ / lanes(),
                 {{Store{weights, SoftmaxWeight(weights - Load(greatest_, {query_}))}},
                  {Store{Totals(), Totals() + weights}}}}}};
  }

  const PagedAttention& in_;
  int64_t page_size_ = in_.page_size()->integer;
  int64_t head_size_ = in_.head_size()->integer;
  int64_t group_ = in_.group()->integer;
  int64_t most_rows_ = std::max<int64_t>(kQueriesInTask / group_, 1);
  int64_t capacity_ = most_rows_ * group_;  // Of queries: a row has one for each head of the group.
  Tile score_tile_;
  Tile value_tile_;
  Buffer queries_ = Array("queries", capacity_* head_size_);
  Buffer scores_ = Array("scores", capacity_* page_size_);
  Buffer weights_ = Array("weights", capacity_* page_size_);
  Buffer sums_ = Array("sums", capacity_* head_size_);
  Buffer greatest_ = Array("greatest", capacity_);
  Buffer totals_ = Array("totals", capacity_* lanes());
  Expr head_ = Symbol("head");
  Expr first_row_ = Symbol("first_row");
  Expr sequence_ = Variable("sequence", DType::kInt64);
  Expr rows_ = Symbol("rows");
  Expr number_ = Variable("number", DType::kInt64);  // Of the page, within its sequence.
  Expr query_ = Symbol("query");
  Expr panel_ = Symbol("panel");
  Expr lane_ = Symbol("lane");
};

}  // namespace

std::optional<Body> SchedulePagedAttention(const Loops& loops, const vm::Target& target,
                                           Program& program) {
  const PagedAttention in(loops);
  const auto is_within = [](const Expr& size, int64_t most) {
    return size.AsInteger() > 1 && size.AsInteger() <= most;
  };
  if (!is_within(in.head_size(), kLargestHead) || !is_within(in.page_size(), kLargestPage) ||
      !is_within(in.group() + 1, kLargestGroup + 1))
    return std::nullopt;
  return Body{PagedTask(in, target).Build(program)};
}

}  // namespace limber::compiler
