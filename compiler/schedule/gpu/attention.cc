// Attention, without its matrix of scores. A group takes a block of queries through the keys, a
// block at a time. Shared memory holds both blocks, their scores, and each query's greatest score
// so far. Each thread keeps some of the weighted sums, and scales them down when the greatest
// rises.

#include <limits>

#include "compiler/analysis/flatten.h"
#include "compiler/analysis/match_attention.h"
#include "compiler/ir/loop/traverse.h"
#include "compiler/schedule/gpu/schedules.h"

namespace limber::compiler {
namespace {

using enum ExprKind;

constexpr DType kFloat = DType::kFloat32;
constexpr int64_t kThreads = 128;

class Group {
 public:
  Group(const Nest& nest, const AttentionNest& attention) : nest_(nest), in_(attention) {}

  Body Build(const Expr& given) const {
    const Expr blocks = Symbol("blocks");
    Body body;
    for (const Buffer& array : {queries_, keys_, scores_, greatest_, scales_, totals_}) {
      body.push_back({Allocate{array, true}});
    }
    body.push_back({Allocate{sums_}});
    Append(body,
           Each({query_}, {{Store{Of(greatest_), LowestScore()}}, {Store{Of(totals_), zero_}}}));
    Append(body, Each({query_, in_.depth},
                      {{Store{StagedQuery(), Where(HasQuery(), in_.query_factor, zero_)}}}));
    Append(body, EachSum({{Store{Sum(), zero_}}}));
    body.push_back({For{key_block_, blocks, Block()}});
    body.push_back({Barrier{}});
    const ExprMap<Expr> values = {{in_.weighted, Sum()}, {in_.total, Of(totals_)}};
    Append(body,
           EachSum(Guarded(HasQuery(),
                           {{Store{Here(nest_.target), Here(Substitute(in_.result, values))}}})));
    Axes groups = in_.batch;
    groups.push_back({query_block_, Simplify(CeilDivide(in_.query.extent, query_.extent))});
    return {{Let{blocks, CeilDivide(Max(in_.key.extent, 0), key_.extent)}},
            LaunchGroups(groups, thread_, given, body)};
  }

 private:
  Body Block() const {
    const Expr product =
        Reduce(kAdd, in_.depth.variable, in_.depth.extent, StagedQuery() * StagedKey());
    const Expr score =
        Where(And(HasQuery(), HasKey()), Substitute(in_.score, {{in_.product, product}}),
              Real(kFloat, -std::numeric_limits<double>::infinity()));
    const Expr highest = Variable("highest", kFloat);
    const Expr present = Min(key_.extent, in_.key.extent - key_block_ * key_.extent);
    const Expr weights = Reduce(kAdd, key_.variable, key_.extent, Score());
    const Expr weighted = Reduce(kAdd, key_.variable, present, Score() * Here(in_.value));
    const Body steps[] = {
        Each({key_, in_.depth}, {{Store{StagedKey(), Where(HasKey(), in_.key_factor, zero_)}}}),
        Each({query_, key_}, {{Store{Score(), score}}}),
        Each({query_},
             {{Let{highest, Max(Of(greatest_), Reduce(kMax, key_.variable, key_.extent, Score()))}},
              {Store{Of(scales_), Apply(kExp, {Of(greatest_) - highest})}},
              {Store{Of(greatest_), highest}}}),
        Each({query_, key_}, {{Store{Score(), Apply(kExp, {Score() - Of(greatest_)})}}})};
    Body body;
    for (const Body& step : steps) {
      Append(body, step);
      body.push_back({Barrier{}});
    }
    Append(body, Each({query_}, {{Store{Of(totals_), Of(totals_) * Of(scales_) + weights}}}));
    Append(body, EachSum(Guarded(HasQuery(), {{Store{Sum(), Sum() * Of(scales_) + weighted}}})));
    return body;
  }

  Body Each(const Axes& axes, const Body& body) const { return ShareOut(axes, thread_, body); }

  // For each query and column whose sum this thread keeps.
  Body EachSum(const Body& body) const {
    const Expr position = turn_ * kThreads + thread_.variable;
    return {{For{turn_, sums_->shape[0],
                 Guarded(Less(position, query_.extent * in_.column.extent),
                         AtCombination({query_, in_.column}, position, body))}}};
  }

  Expr QueryIndex() const { return query_block_ * query_.extent + query_.variable; }
  Expr KeyIndex() const { return key_block_ * key_.extent + key_.variable; }
  Expr HasQuery() const { return Less(QueryIndex(), in_.query.extent); }
  Expr HasKey() const { return Less(KeyIndex(), in_.key.extent); }

  Expr Here(const Expr& expr) const {
    return Substitute(expr, {{in_.query.variable, QueryIndex()}, {in_.key.variable, KeyIndex()}});
  }
  Expr Where(const Expr& exists, const Expr& expr, const Expr& otherwise) const {
    return IfThenElse(exists, Here(expr), otherwise);
  }

  Expr Of(const Buffer& by_query) const { return Load(by_query, {query_.variable}); }
  Expr StagedQuery() const { return Load(queries_, {query_.variable, in_.depth.variable}); }
  Expr StagedKey() const { return Load(keys_, {key_.variable, in_.depth.variable}); }
  Expr Score() const { return Load(scores_, {query_.variable, key_.variable}); }
  Expr Sum() const { return Load(sums_, {turn_}); }

  const Nest& nest_;
  const AttentionNest& in_;
  // Blocks of the largest heads are halved, to fit the 32 KiB that every device has.
  const int64_t shrink_ = in_.depth.extent->integer > kLargestHead / 2 ? 2 : 1;
  const Axis query_ = {Symbol("query"), 16 / shrink_};
  const Axis key_ = {Symbol("key"), 32 / shrink_};
  const Axis thread_ = {Symbol("thread"), kThreads};
  const Expr query_block_ = Symbol("query_block");
  const Expr key_block_ = Symbol("key_block");
  const Expr turn_ = Symbol("turn");
  const Expr zero_ = Real(kFloat, 0);
  // Rows of odd length spread a column over the banks of shared memory.
  const Buffer queries_ = MakeBuffer("queries", kFloat, {query_.extent, in_.depth.extent});
  const Buffer keys_ = MakeBuffer("keys", kFloat, {key_.extent, in_.depth.extent + 1});
  const Buffer scores_ = MakeBuffer("scores", kFloat, {query_.extent, key_.extent + 1});
  const Buffer greatest_ = MakeBuffer("greatest", kFloat, {query_.extent});
  const Buffer scales_ = MakeBuffer("scales", kFloat, {query_.extent});
  const Buffer totals_ = MakeBuffer("totals", kFloat, {query_.extent});
  const Buffer sums_ =
      MakeBuffer("sums", kFloat, {CeilDivide(query_.extent * in_.column.extent, kThreads)});
};

}  // namespace

std::optional<Body> LaunchAttention(const Nest& nest, const Expr& given) {
  const std::optional<AttentionNest> attention = MatchAttention(nest);
  return attention ? std::optional(Group(nest, *attention).Build(given)) : std::nullopt;
}

}  // namespace limber::compiler
