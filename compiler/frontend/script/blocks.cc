// Decides where a block's init runs, and recognises reductions.

#include "compiler/frontend/script/blocks.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "compiler/ir/arith/analyzer.h"
#include "compiler/ir/arith/traverse.h"
#include "compiler/ir/loop/traverse.h"

namespace limber::compiler::script {
namespace {

using Loops = std::vector<Loop>;

bool Uses(const Exprs& exprs, const Loop& loop) {
  return std::ranges::any_of(exprs,
                             [&](const Expr& expr) { return Contains(expr, loop.variable); });
}

bool Reads(const Expr& expr, const Buffer& buffer) {
  bool found = false;
  Visit(expr, [&](const Expr& node) { found |= node->buffer == buffer; });
  return found;
}

// The loops of a nest, around and from the outermost one that the reduction runs over.
struct Split {
  Loops outer;
  Loops inner;
  Loops inner_spatial;
  Loops reducing;
};

// Nullopt if running the init ahead of the inner loops could change what it does.
std::optional<Split> SplitLoops(const Loops& loops, const KernelBlock& block) {
  if (!block.predicates.empty() || !block.before_init.empty()) return std::nullopt;
  Split split;
  Exprs hoisted = block.spatial_axes;
  VisitExprs(block.init, [&](const Expr& expr) { hoisted.push_back(expr); });
  ExprMap<Expr> first_step;
  for (const Loop& loop : loops) {
    if (Uses(block.reduce_axes, loop)) {
      split.reducing.push_back(loop);
      first_step.emplace(loop.variable, 0);
    } else if (!split.reducing.empty()) {
      if (!Uses(block.spatial_axes, loop)) return std::nullopt;
      split.inner_spatial.push_back(loop);
      hoisted.push_back(loop.extent);
    }
    (split.reducing.empty() ? split.outer : split.inner).push_back(loop);
  }
  const auto is_used = [&](const Loop& loop) { return Uses(hoisted, loop); };
  const auto starts_here = [&](const Expr& axis) {
    return Simplify(Substitute(axis, first_step)).IsLiteral(0);
  };
  if (std::ranges::any_of(split.reducing, is_used) ||
      !std::ranges::all_of(block.reduce_axes, starts_here)) {
    return std::nullopt;
  }
  return split;
}

// `out[i] = start` and `out[i] = out[i] + term` as `out[i] = start + T.sum(term for ...)`.
std::optional<Stmt> AsReduction(const KernelBlock& block, const Split& split) {
  const Store* init = block.init.size() == 1 ? block.init[0].As<Store>() : nullptr;
  const Store* update = block.body.size() == 1 ? block.body[0].As<Store>() : nullptr;
  if (init == nullptr || update == nullptr || init->target != update->target) return std::nullopt;
  const Expr& target = update->target;
  const Expr& value = update->value;
  const bool combines = value.Is(ExprKind::kAdd) || value.Is(ExprKind::kMultiply) ||
                        value.Is(ExprKind::kMin) || value.Is(ExprKind::kMax);
  if (!combines || (value[0] != target && value[1] != target)) return std::nullopt;
  Expr total = value[value[0] == target ? 1 : 0];

  // The loops change places, so each element must be accumulated apart from the others.
  Exprs inputs = target->operands;
  inputs.insert(inputs.end(), {total, init->value});
  for (const Loop& loop : split.inner) inputs.push_back(loop.extent);
  const auto reads_target = [&](const Expr& input) { return Reads(input, target->buffer); };
  const auto is_an_index = [&](const Loop& loop) {
    return std::ranges::find(target->operands, loop.variable) != target->operands.end();
  };
  if (std::ranges::any_of(inputs, reads_target) ||
      !std::ranges::all_of(split.inner_spatial, is_an_index)) {
    return std::nullopt;
  }
  for (size_t i = split.reducing.size(); i-- > 0;) {
    total = Reduce(value->kind, split.reducing[i].variable, split.reducing[i].extent, total);
  }
  if (init->value != Identity(value->kind, value->dtype))
    total = Apply(value->kind, {init->value, total});
  return Stmt{Store{target, total}, block.body[0].location};
}

Body Guard(const Exprs& conditions, Body body) {
  if (conditions.empty() || body.empty()) return body;
  Expr all = conditions[0];
  for (size_t i = 1; i < conditions.size(); ++i) all = And(all, conditions[i]);
  const Location location = body[0].location;
  return {{If{all, std::move(body), {}}, location}};
}

Body InitInFirstStep(KernelBlock block) {
  Exprs is_first_step;
  for (const Expr& axis : block.reduce_axes) is_first_step.push_back(Equal(axis, 0));
  Append(block.before_init, Guard(is_first_step, std::move(block.init)));
  Append(block.before_init, std::move(block.body));
  return Guard(block.predicates, std::move(block.before_init));
}

// A copy of `body` in `loops`, with counters of its own, as a variable is defined only once.
Body NestAfresh(Loops loops, const Body& body) {
  ExprMap<Expr> counters;
  for (Loop& loop : loops) {
    loop.extent = Substitute(loop.extent, counters);
    loop.variable = counters.emplace(loop.variable, Symbol(loop.variable->text)).first->second;
  }
  return Nest(loops, MapExprs(body, [&](const Expr& expr) { return Substitute(expr, counters); }));
}

}  // namespace

Body Nest(const Loops& loops, Body body) {
  for (size_t i = loops.size(); i-- > 0;) {
    Body outer;
    outer.push_back({For{loops[i].variable, loops[i].extent, std::move(body), std::nullopt,
                         loops[i].thread_axis},
                     loops[i].location});
    body = std::move(outer);
  }
  return body;
}

Body Nest(const Loops& loops, KernelBlock block) {
  const std::optional<Split> split = block.init.empty() ? std::nullopt : SplitLoops(loops, block);
  if (!split) return Nest(loops, InitInFirstStep(std::move(block)));
  if (const std::optional<Stmt> store = AsReduction(block, *split)) {
    return Nest(split->outer, Nest(split->inner_spatial, Body{*store}));
  }
  Body body = NestAfresh(split->inner_spatial, block.init);
  Append(body, Nest(split->inner, std::move(block.body)));
  return Nest(split->outer, std::move(body));
}

}  // namespace limber::compiler::script
