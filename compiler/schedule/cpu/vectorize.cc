// The vectoriser. What doesn't depend on the vectorised variable stays scalar, an index that is
// linear in it becomes a ramp, and any other becomes a gather.

#include "compiler/schedule/cpu/vectorize.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "compiler/ir/loop/traverse.h"
#include "limber/value.h"
#include "vm/base/architectures/architecture.h"

namespace limber::compiler {
namespace {

// Rewrites code for `lanes` successive values of a variable at once.
class Widener {
 public:
  Widener(Expr variable, Expr first, int lanes)
      : variable_(std::move(variable)), first_(std::move(first)), lanes_(lanes) {
    done_.emplace(variable_, Ramp(first_, 1, lanes));
  }

  Expr Run(const Expr& expr) {
    if (const auto found = done_.find(expr); found != done_.end()) return found->second;
    Exprs operands;
    for (const Expr& operand : expr->operands) operands.push_back(Run(operand));
    if (expr.Is(ExprKind::kLoad) && operands[0]->lanes > 1) {
      operands[0] = AsRamp(expr[0]).value_or(operands[0]);
    }
    return done_.emplace(expr, WithOperands(expr, std::move(operands))).first->second;
  }

  Body Run(const Body& body) {
    Body result;
    for (const Stmt& stmt : body) {
      if (const Let* let = stmt.As<Let>()) {
        const Expr value = Run(let->value);
        const Expr name = Variable(let->variable->text, value->dtype, value->lanes);
        done_.emplace(let->variable, name);
        result.push_back({Let{name, value}});
      } else if (const For* loop = stmt.As<For>()) {
        result.push_back({For{loop->variable, loop->extent, Run(loop->body)}});
      } else {
        const auto& store = std::get<Store>(stmt.node);
        result.push_back({Store{Run(store.target), Broadcast(Run(store.value), lanes_)}});
      }
    }
    return result;
  }

 private:
  std::optional<Expr> AsRamp(const Expr& index) {
    const std::optional<Expr> stride = StrideAlong(index, variable_);
    if (!stride) return std::nullopt;
    const Expr base = Run(Substitute(index, {{variable_, first_}}));
    const Expr step = Run(*stride);
    if (base->lanes > 1 || step->lanes > 1) return std::nullopt;
    return Ramp(base, step, lanes_);
  }

  Expr variable_;
  Expr first_;
  int lanes_;
  ExprMap<Expr> done_;
};

// True in the first `count` lanes. Compared in 32 bits, so that it takes one register.
Expr FirstLanes(const Expr& count, int lanes) {
  const Expr ramp = Ramp(Integer(DType::kInt32, 0), Integer(DType::kInt32, 1), lanes);
  return Less(ramp, Cast(DType::kInt32, count));
}

// The `count` of a condition that FirstLanes has made.
std::optional<Expr> CountOfLanes(const Expr& condition) {
  if (!condition.Is(ExprKind::kLess) || !condition[0].Is(ExprKind::kRamp) ||
      condition[0]->dtype != DType::kInt32 || !condition[1].Is(ExprKind::kBroadcast))
    return std::nullopt;
  return Cast(DType::kInt64, condition[1][0]);
}

// `expr` with each ramp held at its value in the last of `count` lanes.
Expr Clamped(const Expr& expr, const Expr& count) {
  return Rewrite(expr, [&](const Expr& node) {
    if (!node.Is(ExprKind::kRamp)) return node;
    return node[0] + Cast(node->dtype, Min(Ramp(0, 1, node->lanes), count - 1)) * node[1];
  });
}

// A short loop of known length takes narrower vectors, and so often needs no mask.
int Fit(int lanes, const Expr& extent) {
  const int64_t length = std::clamp<int64_t>(extent.AsInteger().value_or(lanes), 1, lanes);
  return static_cast<int>(std::bit_floor(static_cast<uint64_t>(length)));
}

Expr VectorizeReduction(const Expr& reduction, int lanes) {
  const Expr& variable = reduction[0];
  const Expr extent = Simplify(Max(reduction[1], 0));
  const ExprKind combiner = reduction->combiner;
  lanes = Fit(lanes, extent);
  if (lanes == 1) return reduction;
  const auto terms = [&](const Expr& first, int width) {
    return InLanes(reduction[2], variable, first, width);
  };
  const auto over = [&](const Expr& step, const Expr& count, const Expr& value) {
    return ReduceLanes(combiner, Reduce(combiner, step, count, value));
  };
  const int width = lanes * kAccumulators;
  const Expr block = Symbol(variable->text);
  const Expr blocks = Simplify(FloorDivide(extent, width));
  const Expr rest = Simplify(FloorModulo(extent, width));
  Expr whole = over(block, blocks, terms(block * width, width));
  if (rest.IsLiteral(0)) return whole;
  const Expr step = Symbol(variable->text);
  const Expr is_inside = Simplify(FloorModulo(rest, lanes)).IsLiteral(0)
                             ? Boolean(true)
                             : FirstLanes(rest - step * lanes, lanes);
  Expr tail = over(step, CeilDivide(rest, lanes),
                   IfThenElse(is_inside, terms(blocks * width + step * lanes, lanes),
                              Identity(combiner, reduction->dtype)));
  return blocks.IsLiteral(0) ? tail : Apply(combiner, {whole, tail});
}

}  // namespace

int LanesFor(const Nest& nest, const vm::Target& target) {
  int widest = std::max(ByteSize(DType::kFloat32), ByteSize(nest.target->dtype));
  Visit(nest.value, [&](const Expr& node) {
    if (IsFloat(node->dtype)) widest = std::max(widest, ByteSize(node->dtype));
  });
  return target.vector_bytes / widest;
}

Expr InLanes(const Expr& expr, const Expr& variable, const Expr& first, int lanes) {
  return Broadcast(Widener(variable, first, lanes).Run(expr), lanes);
}

Body VectorizeLoop(const Axis& axis, const Body& body, int lanes, const Expr& begin, Tail tail) {
  lanes = Fit(lanes, axis.extent);
  const auto from = [&](const Expr& offset, int width) {
    if (width > 1) return Widener(axis.variable, begin + offset, width).Run(body);
    return MapExprs(body, [&](const Expr& expr) {
      return Substitute(expr, {{axis.variable, begin + offset}});
    });
  };
  const auto whole = [&](int width) { return Simplify(FloorDivide(axis.extent, width)); };
  const auto rest = [&](int width) { return Simplify(FloorModulo(axis.extent, width)); };
  const Expr counter = Symbol(axis.variable->text);
  Body result = {{For{counter, whole(lanes), from(counter * lanes, lanes)}}};
  if (rest(lanes).IsLiteral(0)) return result;
  if (tail == Tail::kMasked) {
    result.push_back({If{FirstLanes(rest(lanes), lanes), from(whole(lanes) * lanes, lanes)}});
    return result;
  }
  constexpr int kNarrowest = 4;
  for (; lanes > kNarrowest; lanes /= 2)
    result.push_back(
        {If{LessEqual(lanes / 2, rest(lanes)), from(whole(lanes) * lanes, lanes / 2)}});
  result.push_back({For{counter, rest(lanes), from(whole(lanes) * lanes + counter, 1)}});
  return result;
}

Body VectorizeNest(const Nest& nest, int lanes) {
  std::vector<Body> levels = PlaceValues(nest);
  const Body inside = std::move(levels.back());
  levels.pop_back();
  Append(levels.back(), VectorizeLoop(nest.axes.back(), inside, lanes));
  return WrapInLoops({nest.axes.begin(), nest.axes.end() - 1}, std::move(levels));
}

Body FitTailsTo(const vm::Target& target, const Body& body) {
  if (target.architecture().has_masks || target.device() != kHost) return body;
  const auto fit_terms = [](const Expr& node) {
    const std::optional<Expr> count =
        node.Is(ExprKind::kIfThenElse) ? CountOfLanes(node[0]) : std::nullopt;
    return count ? Select(node[0], Clamped(node[1], *count), node[2]) : node;
  };
  Body result;
  for (const Stmt& stmt : body) {
    Stmt& fitted = result.emplace_back(MapChildren(
        stmt, [&](const Expr& expr) { return Rewrite(expr, fit_terms); },
        [&](const Body& inner) { return FitTailsTo(target, inner); }));
    const If* branch = fitted.As<If>();
    if (const std::optional<Expr> count = branch ? CountOfLanes(branch->condition) : std::nullopt) {
      fitted.node =
          If{Less(0, *count),
             MapExprs(branch->then_body, [&](const Expr& expr) { return Clamped(expr, *count); })};
    }
  }
  return result;
}

Expr VectorizeReductions(const Expr& expr, int lanes) {
  return Rewrite(expr, [&](const Expr& node) {
    const bool is_innermost = node.Is(ExprKind::kReduce) && !Contains(node[2], ExprKind::kReduce);
    return is_innermost ? VectorizeReduction(node, lanes) : node;
  });
}

}  // namespace limber::compiler
