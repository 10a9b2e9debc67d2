// Dependence tests. Distinct buffers are taken not to overlap, which `call_tir` guarantees for any
// that is written.

#include "compiler/analysis/find_nests.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "compiler/ir/loop/traverse.h"

namespace limber::compiler {
namespace {

// Inlining deepens expressions, and the analyses below are quadratic in these counts.
constexpr size_t kMostLocals = 100;
constexpr size_t kMostStores = 32;

bool Uses(const Expr& expr, const Axis& axis) { return Contains(expr, axis.variable); }

bool UsesAny(const Expr& expr, const Axes& axes) {
  return std::ranges::any_of(axes, [&](const Axis& axis) { return Uses(expr, axis); });
}

Exprs AccessesTo(const Buffer& buffer, const Exprs& exprs) {
  Exprs accesses;
  for (const Expr& expr : exprs) {
    Visit(expr, [&](const Expr& node) {
      if (node->buffer == buffer) accesses.push_back(node);
    });
  }
  return accesses;
}

// A store, or a branch whose two sides store to the same place.
std::optional<Store> AsStore(const Stmt& stmt) {
  if (const Store* store = stmt.As<Store>()) return *store;
  const If* branch = stmt.As<If>();
  if (branch == nullptr || branch->then_body.size() != 1 || branch->else_body.size() != 1) {
    return std::nullopt;
  }
  const std::optional<Store> a = AsStore(branch->then_body[0]);
  const std::optional<Store> b = AsStore(branch->else_body[0]);
  if (!a || !b || a->target != b->target) return std::nullopt;
  return Store{a->target, IfThenElse(branch->condition, a->value, b->value)};
}

// Lists each store with every loop around it, and with locals inlined.
class Collector {
 public:
  explicit Collector(bool loops_all_run) : loops_all_run_(loops_all_run) {}
  bool Collect(const Body& body, Axes loops, std::vector<Let> locals) {
    for (const Stmt& stmt : body) {
      if (locals.size() > kMostLocals || stores_.size() > kMostStores) return false;
      if (const Let* let = stmt.As<Let>()) {
        locals.push_back(*let);
        local_values_.push_back(let->value);
      } else if (const For* loop = stmt.As<For>()) {
        if (MayLoseError(locals, *loop)) return false;
        Axes inner = loops;
        inner.push_back({loop->variable, Index(locals, loop->extent)});
        if (!Collect(loop->body, inner, locals)) return false;
      } else if (const std::optional<Store> store = AsStore(stmt)) {
        stores_.push_back(
            {{loops, Index(locals, store->target), InlineLocals(locals, store->value)},
             Boolean(true),
             stmt.location});
      } else {
        return false;
      }
    }
    // A local after the last store would be lost, and it might fail.
    return body.empty() || body.back().As<Let>() == nullptr;
  }

  // Inlining moves a local's reads later, so they must not see any of the stores.
  bool LocalsReadStores() const {
    return std::ranges::any_of(stores_, [&](const FoundNest& store) {
      return !AccessesTo(store.nest.target->buffer, local_values_).empty();
    });
  }

  const std::vector<FoundNest>& stores() const { return stores_; }

 private:
  // An empty nest is skipped whole, with the locals of its outer loops.
  bool MayLoseError(const std::vector<Let>& locals, const For& loop) const {
    const auto can_fail = [](const Let& let) { return !DataChecks(let.value).empty(); };
    return !loops_all_run_ && std::ranges::any_of(locals, can_fail) &&
           !Analyzer().CanProve(Less(0, loop.extent));
  }

  static Expr Index(const std::vector<Let>& locals, const Expr& expr) {
    Expr inlined = InlineLocals(locals, expr);
    while (inlined.Is(ExprKind::kAfter)) inlined = Expr(inlined[1]);
    return inlined;
  }

  bool loops_all_run_;
  std::vector<FoundNest> stores_;
  Exprs local_values_;
};

// Whether `writer` may finish before `other` starts, or the reverse. It may if they meet only
// within one iteration of the loops that they share.
bool CanSeparate(const Nest& writer, const Nest& other) {
  const Buffer& buffer = writer.target->buffer;
  if (AccessesTo(buffer, {other.target, other.value}).empty()) return true;
  const Exprs accesses = AccessesTo(buffer, {writer.value, other.target, other.value});
  const Exprs& indices = writer.target->operands;
  for (size_t i = 0; i < std::min(writer.axes.size(), other.axes.size()); ++i) {
    const Expr& shared = writer.axes[i].variable;
    if (shared != other.axes[i].variable) break;
    const size_t axis = std::ranges::find(indices, shared) - indices.begin();
    const auto agrees = [&](const Expr& access) { return access[axis] == shared; };
    if (axis == indices.size() || !std::ranges::all_of(accesses, agrees)) return false;
  }
  return true;
}

// `out[i] = out[i] + term` in a loop over k, as `out[i] = out[i] + T.sum(term for k in ...)`.
std::optional<Nest> WithReductions(const Nest& store) {
  Nest nest{{}, store.target, store.value};
  Axes reduced;
  for (const Axis& axis : store.axes)
    (Uses(store.target, axis) ? nest.axes : reduced).push_back(axis);
  if (reduced.empty()) return nest;
  const Expr& value = store.value;
  const bool combines = value.Is(ExprKind::kAdd) || value.Is(ExprKind::kMultiply) ||
                        value.Is(ExprKind::kMin) || value.Is(ExprKind::kMax);
  if (!combines || (value[0] != store.target && value[1] != store.target)) return std::nullopt;
  Expr total = value[value[0] == store.target ? 1 : 0];
  // A 16-bit float is rounded at each step, and a reduction would not do that.
  const bool is_narrow = IsFloat(value->dtype) && ByteSize(value->dtype) == 2;
  if (is_narrow || Contains(total, ExprKind::kAfter) ||
      !AccessesTo(store.target->buffer, {total}).empty()) {
    return std::nullopt;
  }
  for (size_t i = reduced.size(); i-- > 0;) {
    const Expr counter = Symbol(reduced[i].variable->text);
    total = Reduce(value->kind, counter, reduced[i].extent,
                   Substitute(total, {{reduced[i].variable, counter}}));
  }
  nest.value = Apply(value->kind, {store.target, total});
  return nest;
}

// Each iteration stores to an element of its own, and reads no other's.
bool IsIndependent(const Nest& nest) {
  ExprSet determined;
  for (const Expr& index : nest.target->operands) {
    if (Contains(index, ExprKind::kLoad)) return false;
    determined.merge(DeterminedAxes(index, nest.axes));
  }
  const auto is_own = [&](const Expr& access) { return access == nest.target; };

  return determined.size() == nest.axes.size() &&
         std::ranges::all_of(AccessesTo(nest.target->buffer, {nest.value}), is_own);
}

// Lanes and threads need each loop and reduction to have one length throughout.
bool IsRectangular(const Nest& nest) {
  Axes loops = nest.axes;
  Visit(nest.value, [&](const Expr& node) {
    if (node.Is(ExprKind::kReduce)) loops.push_back({node[0], node[1]});
  });
  return std::ranges::none_of(loops, [&](const Axis& loop) {
    return Contains(loop.extent, ExprKind::kLoad) || UsesAny(loop.extent, loops);
  });
}

}  // namespace

ExprSet DeterminedAxes(const Expr& index, const Axes& axes) {
  const Analyzer analyzer = WithinLoops(axes);
  ExprSet determined;
  Expr span = 0;
  for (size_t i = axes.size(); i-- > 0;) {
    if (!Uses(index, axes[i])) continue;
    const std::optional<Expr> stride = StrideAlong(index, axes[i].variable);
    if (!stride || UsesAny(*stride, axes)) return {};
    const Expr length = analyzer.CanProve(Less(*stride, 0)) ? -*stride : *stride;
    if (!analyzer.CanProve(Less(span, length))) return {};
    span = span + length * (axes[i].extent - 1);
    determined.insert(axes[i].variable);
  }
  return determined;
}

std::vector<FoundNest> FindNests(const Body& body) {
  // `ToLoops` guards a nest against being empty, and so does every schedule.
  const If* guard = body.size() == 1 && !AsStore(body[0]) ? body[0].As<If>() : nullptr;
  Collector collector(guard != nullptr);
  if (!collector.Collect(guard == nullptr ? body : guard->then_body, {}, {})) return {};
  const std::vector<FoundNest>& stores = collector.stores();
  if (collector.LocalsReadStores()) return {};
  std::vector<FoundNest> nests;
  for (const auto& [store, unused, location] : stores) {
    if (guard != nullptr &&
        (!guard->else_body.empty() || guard->condition != IsNonEmpty(store.axes))) {
      return {};
    }
    for (const FoundNest& other : stores) {
      if (&other.nest != &store && !CanSeparate(store, other.nest)) return {};
    }
    const std::optional<Nest> nest = IsRectangular(store) ? WithReductions(store) : std::nullopt;
    if (!nest || !IsIndependent(*nest)) return {};
    nests.push_back({*nest, IsNonEmpty(store.axes), location});
  }
  return nests;
}

}  // namespace limber::compiler
