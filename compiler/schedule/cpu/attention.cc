// Attention, without its matrix of scores. Keys come in blocks, and each query keeps the greatest
// score so far, and its sums relative to that. When the greatest rises, the sums are scaled down.
//
// Many queries run side by side in the lanes of a panel. Scores are then computed transposed, so
// the keys need no transposing, and the softmax needs no reduction across lanes. A few queries, as
// in decoding, would leave most lanes idle, so each runs alone, with keys in the lanes. The kernel
// chooses when it runs.

#include "compiler/schedule/cpu/attention.h"

#include <algorithm>
#include <utility>

#include "compiler/analysis/flatten.h"
#include "compiler/analysis/match_attention.h"
#include "compiler/ir/arith/vector_math.h"
#include "compiler/ir/loop/long_sum.h"
#include "compiler/ir/loop/traverse.h"
#include "compiler/schedule/cpu/cost.h"
#include "compiler/schedule/cpu/microkernel.h"
#include "compiler/schedule/cpu/vectorize.h"

namespace limber::compiler {
namespace {

using enum ExprKind;

constexpr DType kFloat = DType::kFloat32;
constexpr int64_t kFewQueries = 6;
constexpr int64_t kLargestBlock = 128;
// Narrower than the widest tile, so that less of a panel is padding.
constexpr int64_t kQueriesInPanel = 32;

// What both ways of running share. Each array is flat, and has a row for each query of the task.
class Task {
 protected:
  Task(const Nest& nest, const AttentionNest& attention, const vm::Target& target, int64_t queries)
      : nest_(nest),
        in_(attention),
        target_(target),
        lanes_(target.vector_bytes / ByteSize(kFloat)),
        greatest_(Array("greatest", queries)),
        totals_(Array("totals", queries)) {}

  static Buffer Array(const char* name, const Expr& size) {
    return MakeBuffer(name, kFloat, {size});
  }
  static Expr At(const Buffer& array, const Expr& index) { return Load(array, {Simplify(index)}); }
  static Body Allocated(const std::vector<Buffer>& arrays) {
    Body body;
    for (const Buffer& array : arrays) body.push_back({Allocate{array}});
    return body;
  }

  // `expr` for the task's query `query`, and the key `key_` of the block.
  Expr Here(const Expr& expr, const Expr& query) const {
    return Flatten(Substitute(expr, {{in_.query.variable, first_query_ + query},
                                     {in_.key.variable, first_key_ + key_}}),
                   {});
  }

  Body Fill(const Buffer& array, const Expr& count, const Expr& value) const {
    const Expr i = Symbol("i");
    return VectorizeNest({{{i, count}}, At(array, i), value}, lanes_);
  }

  Body Start(const Expr& queries) const {
    Body body = Allocated({greatest_, totals_});
    Append(body, Fill(greatest_, queries, LowestScore()));
    Append(body, Fill(totals_, queries, Real(kFloat, 0)));
    return body;
  }

  // `sum` is the element of the weighted sums at `query` and `columns`. It and the total are the
  // low parts of long sums, whose high parts are scaled down only when they are needed.
  Body ForEachBlock(Body step, const Axis& query, const Axes& columns, const Expr& sum) const {
    const Expr block = Symbol("block");
    const Expr blocks = CeilDivide(in_.key.extent, block_);
    step.insert(step.begin(), {{Let{first_key_, block * block_}},
                               {Let{keys_, Min(in_.key.extent - first_key_, block_)}}});
    const Expr is_long = Simplify(Less(kTermsInBlock, blocks));
    if (is_long.IsLiteral(0)) return {{For{block, blocks, std::move(step)}}};

    const auto beside = [](const char* name, const Expr& element) {
      return Load(Array(name, element->buffer->shape[0]), element->operands);
    };
    const Expr total = At(totals_, query.variable);
    const Expr greatest = At(greatest_, query.variable);
    const Expr earlier = beside("earlier_greatest", greatest);  // What the high parts go by.
    const LongSum totals = {beside("high_totals", total), total};
    const LongSum sums = {beside("high_sums", sum), sum};
    const auto each_if = [&](const Expr& condition,
                             absl::FunctionRef<Body(const LongSum&)> change) {
      Body inside = change(sums);
      for (size_t i = columns.size(); i-- > 0;) {
        inside = {{For{columns[i].variable, columns[i].extent, std::move(inside)}}};
      }
      Append(inside, change(totals));
      inside.push_back({Store{earlier, greatest}});
      return Guarded(condition, {{For{query.variable, query.extent, std::move(inside)}}});
    };
    const Expr scale = SoftmaxWeight(earlier - greatest);
    Append(step, each_if(And(is_long, EndsBlock(block)), [&](const LongSum& parts) {
             Body carry = {{Store{parts.high, parts.high * scale}}};
             Append(carry, Carry(parts));
             return carry;
           }));
    Body body = Allocated({earlier->buffer, totals.high->buffer, sums.high->buffer});
    Append(body, each_if(is_long, [](const LongSum& parts) -> Body {
             return {{Store{parts.high, Real(kFloat, 0)}}};
           }));
    body.push_back({For{block, blocks, std::move(step)}});
    Append(body, each_if(is_long, [&](const LongSum& parts) -> Body {
             return {{Store{parts.low, parts.high * scale + parts.low}}};
           }));
    return body;
  }

  // Stores the results of `query` in the columns that `column`, a function of `counter`, gives.
  Body Finish(const Expr& query, const Axis& counter, const Expr& column,
              const Expr& weighted) const {
    const ExprMap<Expr> values = {
        {in_.weighted, weighted}, {in_.total, At(totals_, query)}, {in_.column.variable, column}};
    return VectorizeNest({{counter},
                          Here(Substitute(nest_.target, values), query),
                          Here(Substitute(in_.result, values), query)},
                         lanes_);
  }

  Expr CostOfQuery() const { return in_.key.extent * (in_.depth.extent + in_.column.extent) * 2; }

  const Nest& nest_;
  const AttentionNest& in_;
  const vm::Target& target_;
  int lanes_;
  // Of queries, and of keys. Five blocks of the largest heads would overflow a task's stack.
  int64_t block_ =
      std::max(in_.depth.extent->integer, in_.column.extent->integer) > kLargestHead / 2
          ? kLargestBlock / 2
          : kLargestBlock;
  Buffer greatest_;
  Buffer totals_;
  Expr first_query_ = Symbol("first_query");
  Expr first_key_ = Symbol("first_key");
  Expr keys_ = Symbol("keys");
  Expr key_ = Symbol("key");
};

class OneQuery : Task {
 public:
  OneQuery(const Nest& nest, const AttentionNest& attention, const vm::Target& target)
      : Task(nest, attention, target, 1) {}

  Stmt Build() const {
    const Expr& k = in_.depth.variable;
    const Expr& column = in_.column.variable;
    Body body = Start(1);
    Append(body, Allocated({query_, weights_, sums_}));
    Append(body, VectorizeNest({{in_.depth}, At(query_, k), Here(in_.query_factor, 0)}, lanes_));
    Append(body, Fill(sums_, in_.column.extent, Real(kFloat, 0)));
    Append(body, ForEachBlock(Block(), {Symbol("query"), 1}, {in_.column}, At(sums_, column)));
    Append(body, Finish(0, in_.column, column, At(sums_, column)));
    Axes tasks = in_.batch;
    tasks.push_back({first_query_, in_.query.extent});
    // It waits for memory, and not for arithmetic.
    return ParallelFor(tasks, CostOfQuery() * kAccessCost / 2, std::move(body));
  }

 private:
  Body Block() const {
    const Axis key{key_, keys_};
    const Expr weight = At(weights_, key_);
    const auto over_keys = [&](ExprKind combiner) {
      return VectorizeReductions(Reduce(combiner, key_, keys_, weight), lanes_);
    };
    const Expr& k = in_.depth.variable;
    const Expr product = Reduce(kAdd, k, in_.depth.extent, At(query_, k) * Here(in_.key_factor, 0));
    Body body = {{For{key_, keys_, {{Store{weight, VectorizeReductions(product, lanes_)}}}}}};
    Append(body,
           VectorizeNest({{key}, weight, Here(Substitute(in_.score, {{in_.product, weight}}), 0)},
                         lanes_));
    const Expr greatest = Variable("greatest", kFloat);
    const Expr scale = Variable("scale", kFloat);
    body.push_back({Let{greatest, Max(At(greatest_, 0), over_keys(kMax))}});
    body.push_back({Let{scale, SoftmaxWeight(At(greatest_, 0) - greatest)}});
    body.push_back({Store{At(greatest_, 0), greatest}});
    Append(body, VectorizeNest({{key}, weight, SoftmaxWeight(weight - greatest)}, lanes_));
    body.push_back({Store{At(totals_, 0), At(totals_, 0) * scale + over_keys(kAdd)}});
    const Expr sum = At(sums_, in_.column.variable);
    const Expr added = Reduce(kAdd, key_, keys_, weight * Here(in_.value, 0));
    // Several registers wide, so that the sums do not wait for each other.
    Append(body, VectorizeLoop(in_.column, {{Store{sum, sum * scale + added}}}, 4 * lanes_));
    return body;
  }

  Buffer query_ = Array("query", in_.depth.extent);
  Buffer weights_ = Array("weights", block_);
  Buffer sums_ = Array("sums", in_.column.extent);
};

class ManyQueries : Task {
 public:
  ManyQueries(const Nest& nest, const AttentionNest& attention, const vm::Target& target)
      : Task(nest, attention, target, kLargestBlock) {}

  Stmt Build(Program& program) const {
    const Expr task = Symbol("task");
    Body body = {{Let{first_query_, task * block_}},
                 {Let{queries_, Min(in_.query.extent - first_query_, block_)}}};
    Append(body, Start(queries_));
    Append(body,
           Allocated({panels_, key_block_, value_block_, weights_, scales_, block_totals_, sums_}));
    body.push_back(ForEachPanel(PackQueries()));
    body.push_back(ForEachStrip({{For{
        query_, queries_,
        VectorizeLoop({lane_, strip_width_}, {{Store{Sum(query_), Real(kFloat, 0)}}}, lanes_)}}}));
    Body block = CopyBlock();
    block.push_back(ForEachPanel(UnlessHidden(Panel(program))));
    Append(body, ForEachBlock(std::move(block), {query_, queries_},
                              {{strip_, strips_}, {lane_, strip_width_}}, Sum(query_)));
    body.push_back(ForEachStrip({{For{
        query_, queries_, Finish(query_, {lane_, ColumnsInStrip()}, Column(), Sum(query_))}}}));
    Axes tasks = in_.batch;
    tasks.push_back({task, Simplify(CeilDivide(in_.query.extent, block_))});
    return ParallelFor(tasks, CostOfQuery() * Min(in_.query.extent, block_), std::move(body));
  }

 private:
  // The values' columns are cut into strips, which are the panels of the second product.
  Stmt ForEachStrip(Body body) const { return {For{strip_, strips_, std::move(body)}}; }
  Expr Column() const { return strip_ * strip_width_ + lane_; }
  Expr ColumnsInStrip() const {
    if (in_.column.extent.IsLiteral(strips_ * strip_width_)) return strip_width_;
    return Min(in_.column.extent - strip_ * strip_width_, strip_width_);
  }
  Expr Sum(const Expr& query) const {
    return At(sums_, (strip_ * block_ + query) * strip_width_ + lane_);
  }

  Stmt ForEachPanel(Body body) const {
    const Expr panel = Symbol("panel");
    body.insert(body.begin(), {{Let{first_lane_, panel * panel_width_}},
                               {Let{width_, Min(queries_ - first_lane_, panel_width_)}}});
    return {For{panel, CeilDivide(queries_, panel_width_), std::move(body)}};
  }

  // One element at a time, which is quicker than a gather.
  Body PackQueries() const {
    const Expr& k = in_.depth.variable;
    const Expr place = At(panels_, first_lane_ * in_.depth.extent + k * panel_width_ + lane_);
    Body body = {
        {If{Less(width_, panel_width_),
            VectorizeNest({{in_.depth, {lane_, panel_width_}}, place, Real(kFloat, 0)}, lanes_)}}};
    Append(
        body,
        VectorizeNest(
            {{{lane_, width_}, in_.depth}, place, Here(in_.query_factor, first_lane_ + lane_)}, 1));
    return body;
  }

  // In the model's own layout, their rows would compete for a few sets of the cache.
  Body CopyBlock() const {
    const Axis key{key_, keys_};
    Body body = VectorizeNest({{key, in_.depth},
                               At(key_block_, key_ * in_.depth.extent + in_.depth.variable),
                               Here(in_.key_factor, 0)},
                              lanes_);
    const Expr value = Here(Substitute(in_.value, {{in_.column.variable, Column()}}), 0);
    const Expr is_inside =
        ColumnsInStrip().AsInteger() ? Boolean(true) : Less(lane_, ColumnsInStrip());
    body.push_back(ForEachStrip(
        VectorizeNest({{key, {lane_, strip_width_}},
                       At(value_block_, (strip_ * block_ + key_) * strip_width_ + lane_),
                       IfThenElse(is_inside, value, 0)},
                      lanes_)));
    return body;
  }

  // Skips a block in which every weight of the panel would be 0, whatever the products are. The
  // bound on those is not finite unless every operand is, so skipping changes no result.
  Body UnlessHidden(Body work) const {
    if (!in_.MayHideKeys() || in_.key.extent.AsInteger().value_or(INT64_MAX) <= block_) return work;
    const auto is_hidden = [&](const Expr& product, const Expr& lane) {
      const Expr score = Here(Substitute(in_.score, {{in_.product, product}}), first_lane_ + lane);
      return Less(score - At(greatest_, first_lane_ + lane), Real(kFloat, kLogOfLeastWeight));
    };
    const auto at_corner = [&](const Expr& lane, const Expr& key) {
      return Flatten(Substitute(is_hidden(Real(kFloat, 0), lane), {{key_, key}}), {});
    };
    const auto squares = [&](const Buffer& array, const Expr& first, const Expr& count) {
      const Expr i = Symbol("i");
      return VectorizeReductions(
          Reduce(kAdd, i, count, At(array, first + i) * At(array, first + i)), lanes_);
    };
    Expr sum = squares(panels_, first_lane_ * in_.depth.extent, panel_width_ * in_.depth.extent) +
               squares(key_block_, 0, keys_ * in_.depth.extent);
    sum = sum + Reduce(kAdd, strip_, strips_,
                       squares(value_block_, strip_ * block_ * strip_width_, keys_ * strip_width_));
    const Expr bound = Variable("bound", kFloat);
    const Expr seen = At(scales_, lane_);
    const Expr any_seen = At(Array("any_seen", 1), 0);
    const Expr counted = Select(And(is_hidden(bound, lane_), is_hidden(-bound, lane_)),
                                Real(kFloat, 0), Real(kFloat, 1));
    Body test = {{Let{bound, sum}}};
    Append(test, VectorizeLoop({lane_, width_}, {{Store{seen, Reduce(kAdd, key_, keys_, counted)}}},
                               lanes_));
    test.push_back({Store{any_seen, Reduce(kAdd, lane_, width_, seen) + bound * 0}});
    return {{Allocate{any_seen->buffer}},
            {Store{any_seen, Real(kFloat, 1)}},
            {If{And(at_corner(width_ - 1, 0), at_corner(0, keys_ - 1)), std::move(test)}},
            {If{NotEqual(any_seen, 0), std::move(work)}}};
  }

  Body Panel(Program& program) const {
    Body body = {InvokeMicrokernel(
        program, score_tile_,
        {.left = At(key_block_, 0),
         .row_stride = in_.depth.extent,
         .depth_stride = 1,
         .panel = PlainPanel(At(panels_, first_lane_ * in_.depth.extent), score_tile_),
         .sums = At(weights_, 0),
         .rows = keys_,
         .depth = in_.depth.extent,
         .accumulates = Boolean(false)})};
    Append(body, Softmax());
    const Expr sum = Sum(first_lane_ + query_);
    Body strip = VectorizeNest(
        {{{query_, width_}, {lane_, strip_width_}}, sum, sum * At(scales_, query_)}, lanes_);
    strip.push_back(InvokeMicrokernel(
        program, value_tile_,
        {.left = At(weights_, 0),
         .row_stride = 1,
         .depth_stride = panel_width_,
         .panel = PlainPanel(At(value_block_, strip_ * block_ * strip_width_), value_tile_),
         .sums = At(sums_, (strip_ * block_ + first_lane_) * strip_width_),
         .rows = width_,
         .depth = keys_,
         .accumulates = Boolean(true)}));
    body.push_back(ForEachStrip(std::move(strip)));
    return body;
  }

  // Turns the panel's products into weights.
  Body Softmax() const {
    const Expr query = first_lane_ + lane_;
    const Expr weight = At(weights_, key_ * panel_width_ + lane_);
    const Expr greatest = At(greatest_, query);
    const Expr total = At(totals_, query);
    const Expr scale = At(scales_, lane_);
    const Expr added = At(block_totals_, lane_);
    const Expr score = Variable("score", kFloat);
    const Expr term = Variable("term", kFloat);
    // This maximum skips a NaN, which reaches the total all the same.
    const Body first_pass = {
        {Let{score, Here(Substitute(in_.score, {{in_.product, weight}}), query)}},
        {Store{weight, score}},
        {Store{greatest, Select(Less(greatest, score), score, greatest)}}};
    const Body second_pass = {{Let{term, SoftmaxWeight(weight - greatest)}},
                              {Store{weight, term}},
                              {Store{added, added + term}}};
    return VectorizeLoop({lane_, width_},
                         {{Store{scale, greatest}},
                          {For{key_, keys_, first_pass}},
                          {Store{scale, SoftmaxWeight(scale - greatest)}},
                          {Store{added, Real(kFloat, 0)}},
                          {For{key_, keys_, second_pass}},
                          {Store{total, total * scale + added}}},
                         lanes_);
  }

  Tile score_tile_ = ChooseTile(target_, kFloat, kQueriesInPanel);
  Tile value_tile_ = ChooseTile(target_, kFloat, in_.column.extent);
  int64_t panel_width_ = score_tile_.columns;
  int64_t strip_width_ = value_tile_.columns;
  int64_t strips_ = CeilDivide(in_.column.extent, strip_width_)->integer;
  Buffer panels_ = Array("panels", block_* in_.depth.extent);
  Buffer key_block_ = Array("key_block", block_* in_.depth.extent);
  Buffer value_block_ = Array("value_block", block_* strips_* strip_width_);
  Buffer weights_ = Array("weights", block_* panel_width_);
  Buffer scales_ = Array("scales", panel_width_);
  Buffer block_totals_ = Array("block_totals", panel_width_);
  Buffer sums_ = Array("sums", block_* strips_* strip_width_);
  Expr queries_ = Symbol("queries");
  Expr query_ = Symbol("query");
  Expr first_lane_ = Symbol("first_lane");
  Expr width_ = Symbol("width");
  Expr lane_ = Symbol("lane");
  Expr strip_ = Symbol("strip");
};

}  // namespace

bool IsAttention(const Nest& nest) { return MatchAttention(nest).has_value(); }

std::optional<Body> ScheduleAttention(const Nest& nest, const vm::Target& target,
                                      Program& program) {
  const std::optional<AttentionNest> found = MatchAttention(nest);
  if (!found) return std::nullopt;
  const Expr are_few = Simplify(LessEqual(found->query.extent, kFewQueries));
  Body body;
  if (!are_few.IsLiteral(0)) body = Guarded(are_few, {OneQuery(nest, *found, target).Build()});
  if (!are_few.IsLiteral(1)) {
    Append(body,
           Guarded(Simplify(Not(are_few)), {ManyQueries(nest, *found, target).Build(program)}));
  }
  return body;
}

}  // namespace limber::compiler
