// Neighbouring results share their weights and most of their pixels. So a run of them is kept in
// registers, and each pixel of a row is loaded once:
//
//   in parallel, for each row of results:
//     for each run of places, and each vector of channels:
//       for each row of the window: its terms for the whole run, written out
//       for each place: result = the rest of the nest's expression

#include "compiler/schedule/cpu/window.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "compiler/analysis/flatten.h"
#include "compiler/ir/loop/traverse.h"
#include "compiler/schedule/cpu/cost.h"
#include "compiler/schedule/cpu/vectorize.h"

namespace limber::compiler {
namespace {

constexpr int64_t kLongestRun = 8;
constexpr int64_t kMostTapsInRow = 9;
constexpr int64_t kMostTaps = 128;  // A longer sum would need carries.
constexpr int kFewestLanes = 4;

struct SlidingReduction {
  Expr whole;
  Expr term;
  Axes taps = {};  // The last slides with the nest's last axis but one.
};

std::optional<SlidingReduction> MatchSliding(const Nest& nest) {
  const Exprs reductions = UnguardedReductions(nest.value);
  if (reductions.empty() || nest.axes.size() < 2 || !DataChecks(nest.value).empty())
    return std::nullopt;
  SlidingReduction found = {reductions.back(), reductions.back()};
  ExprMap<Expr> lone;
  int64_t count = 1;
  for (size_t i = 0; i < reductions.size(); ++i) {
    const Expr reduction = found.term;
    if (!reduction.Is(ExprKind::kReduce) || reduction->combiner != found.whole->combiner)
      return std::nullopt;
    const int64_t extent = reduction[1].AsInteger().value_or(0);
    if (extent < 1 || extent > kMostTaps / count) return std::nullopt;
    count *= extent;
    if (extent == 1) lone.emplace(reduction[0], 0);
    if (extent > 1) found.taps.push_back({reduction[0], extent});
    found.term = reduction[2];
  }
  if (found.taps.empty() || found.taps.back().extent->integer > kMostTapsInRow) return std::nullopt;
  found.term = Flatten(Substitute(found.term, lone), {});

  bool slides = false;
  bool is_contiguous = StrideAlong(nest.target[0], nest.axes.back().variable) == Expr(1);
  Visit(found.term, [&](const Expr& node) {
    if (!node.Is(ExprKind::kLoad)) return;
    is_contiguous &= StrideAlong(node[0], nest.axes.back().variable) == Expr(1);
    slides |=
        Contains(node, nest.axes.end()[-2].variable) && Contains(node, found.taps.back().variable);
  });
  return slides && is_contiguous ? std::optional(found) : std::nullopt;
}

class Slider {
 public:
  Slider(const Nest& nest, const SlidingReduction& reduction, int lanes)
      : nest_(nest), reduction_(reduction), lanes_(lanes) {}

  Body Build() const {
    const Expr places = Simplify(Max(place_.extent, 0));
    const int64_t total = std::max<int64_t>(places.AsInteger().value_or(kLongestRun), 1);
    // The last run overlaps the one before it, if it must.
    const int64_t runs = (total + kLongestRun - 1) / kLongestRun;
    const int64_t length = (total + runs - 1) / runs;
    const Expr run = Symbol("run");
    const Expr first = Symbol("first");
    const auto in_runs = [&](int64_t each) {
      Body body = {{Let{first, Min(run * each, places - each)}}};
      Append(body, Run(first, each));
      return Body{{For{run, Simplify(CeilDivide(places, each)), std::move(body)}}};
    };
    Body row = in_runs(length);
    if (!Simplify(LessEqual(length, places)).IsLiteral(1))
      row = {{If{LessEqual(length, places), std::move(row), in_runs(1)}}};
    const Expr cost = places * channel_.extent * CostOf(nest_.value);
    return {ParallelFor({nest_.axes.begin(), nest_.axes.end() - 2}, cost, std::move(row))};
  }

 private:
  Body Run(const Expr& first, int64_t length) const {
    const Expr vector = Symbol("vector");
    const Buffer totals = MakeBuffer("totals", dtype_, {length, lanes_});
    const auto total = [&](const Buffer& buffer, int64_t place) {
      return Load(buffer, {Ramp(place * lanes_, 1, lanes_)});
    };
    // Only a buffer whose indices are all literals can stay in registers.
    const Buffer finished = MakeBuffer("finished", dtype_, totals->shape);
    Body body = {{Allocate{totals}}, {Allocate{finished}}};
    Exprs targets;
    for (int64_t i = 0; i < length; ++i) {
      targets.push_back(total(totals, i));
      body.push_back({Store{targets[i], Broadcast(Identity(combiner_, dtype_), lanes_)}});
    }
    std::vector<Body> levels(reduction_.taps.size());
    levels.back() = RowOfTerms(targets, first, vector * lanes_);
    Append(body, WrapInLoops({reduction_.taps.begin(), reduction_.taps.end() - 1}, levels));
    for (int64_t i = 0; i < length; ++i) body.push_back({Store{total(finished, i), targets[i]}});

    const Expr i = Symbol("i");
    const Expr lane = Symbol("lane");
    const ExprMap<Expr> values = {{place_.variable, first + i},
                                  {channel_.variable, vector * lanes_ + lane},
                                  {reduction_.whole, Load(finished, {i * lanes_ + lane})}};
    Append(body, VectorizeNest({{{i, length}, {lane, lanes_}},
                                Substitute(nest_.target, values),
                                Substitute(nest_.value, values)},
                               lanes_));
    return {{For{vector, channel_.extent->integer / lanes_, std::move(body)}}};
  }

  // The terms that share a pixel come together, so that it needs a register only briefly.
  Body RowOfTerms(const Exprs& targets, const Expr& first, const Expr& first_channel) const {
    const Axis& tap = reduction_.taps.back();
    const bool is_product = combiner_ == ExprKind::kAdd && reduction_.term.Is(ExprKind::kMultiply);
    std::vector<Body> by_pixel;
    ExprMap<std::pair<size_t, Expr>> pixels;
    for (size_t i = 0; i < targets.size(); ++i) {
      for (int64_t k = 0; k < tap.extent->integer; ++k) {
        const Expr term =
            InLanes(Simplify(Substitute(reduction_.term,
                                        {{place_.variable, first + i}, {tap.variable, k}})),
                    channel_.variable, first_channel, lanes_);
        const Expr pixel = is_product ? term[0] : term;
        const auto [entry, is_new] =
            pixels.try_emplace(pixel, by_pixel.size(), Variable("pixel", dtype_, lanes_));
        const auto& [position, name] = entry->second;
        if (is_new) by_pixel.push_back({{Let{name, pixel}}});
        by_pixel[position].push_back(
            {Store{targets[i], is_product ? Apply(ExprKind::kFma, {name, term[1], targets[i]})
                                          : Apply(combiner_, {targets[i], name})}});
      }
    }
    Body body;
    for (Body& terms : by_pixel) Append(body, std::move(terms));
    return body;
  }

  const Nest& nest_;
  const SlidingReduction& reduction_;
  const int lanes_;
  const Axis& place_ = nest_.axes.end()[-2];
  const Axis& channel_ = nest_.axes.back();
  const DType dtype_ = reduction_.whole->dtype;
  const ExprKind combiner_ = reduction_.whole->combiner;
};

}  // namespace

std::optional<Body> ScheduleWindow(const Nest& nest, const vm::Target& target) {
  const std::optional<SlidingReduction> reduction = MatchSliding(nest);
  if (!reduction || !IsFloat(reduction->whole->dtype)) return std::nullopt;
  // A place may be computed twice, so must not read its own result.
  bool reads_target = false;
  Visit(nest.value, [&](const Expr& node) { reads_target |= node->buffer == nest.target->buffer; });
  const int64_t channels = nest.axes.back().extent.AsInteger().value_or(1);
  const auto lanes = static_cast<int>(std::gcd<int64_t>(channels, LanesFor(nest, target)));
  // With one row, threads would have nothing to share.
  if (reads_target || lanes < kFewestLanes || reduction->taps.size() < 2) return std::nullopt;
  return Slider(nest, *reduction, lanes).Build();
}

}  // namespace limber::compiler
