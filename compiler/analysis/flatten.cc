// Flattening of accesses, and merging of axes.

#include "compiler/analysis/flatten.h"

namespace limber::compiler {
namespace {

Exprs ExtentsOf(const Axes& axes) {
  Exprs extents;
  for (const Axis& axis : axes) extents.push_back(axis.extent);
  return extents;
}

Nest Substituted(const Nest& nest, const ExprMap<Expr>& replacements, const Axes& axes) {
  return Flatten(
      Nest{axes, Substitute(nest.target, replacements), Substitute(nest.value, replacements)});
}

// Two axes are one if running the inner on past its end is the same as stepping the outer.
std::optional<Nest> Merge(const Nest& nest, size_t outer_position) {
  const Axis& outer = nest.axes[outer_position];
  const Axis& inner = nest.axes[outer_position + 1];
  const Expr position = outer.variable * inner.extent + inner.variable;
  const Nest overrun =
      Substituted(nest, {{outer.variable, 0}, {inner.variable, position}}, nest.axes);
  if (overrun.target != nest.target || overrun.value != nest.value) return std::nullopt;
  const Axis merged{Symbol(inner.variable->text), TotalExtent({outer, inner})};
  Axes axes = nest.axes;
  axes[outer_position + 1] = merged;
  axes.erase(axes.begin() + static_cast<ptrdiff_t>(outer_position));
  return Substituted(nest, {{outer.variable, 0}, {inner.variable, merged.variable}}, axes);
}

}  // namespace

Expr Flatten(const Expr& expr, const Axes& axes) {
  Axes reduced;
  Visit(expr, [&](const Expr& node) {
    if (node.Is(ExprKind::kReduce)) reduced.push_back({node[0], node[1]});
  });
  const Analyzer outside = WithinLoops(axes);
  return Rewrite(expr, [&](const Expr& node) {
    if (!node.Is(ExprKind::kLoad)) return node;
    const Expr index = FlattenIndex(node->operands, node->buffer->shape);
    Analyzer analyzer = outside;
    for (const Axis& axis : reduced) {
      if (Contains(index, axis.variable)) analyzer.BindLoop(axis.variable, axis.extent);
    }
    return Load(node->buffer, {analyzer.Simplify(index)});
  });
}

Nest Flatten(const Nest& nest) {
  return {nest.axes, Flatten(nest.target, nest.axes), Flatten(nest.value, nest.axes)};
}

Nest MergeAxes(Nest nest) {
  for (size_t inner = nest.axes.size(); inner-- > 1;) {
    nest = Merge(nest, inner - 1).value_or(nest);
  }
  return nest;
}

ExprMap<Expr> SplitPosition(const Expr& position, const Axes& axes) {
  const Exprs indices = UnflattenIndex(position, ExtentsOf(axes));
  ExprMap<Expr> values;
  for (size_t i = 0; i < axes.size(); ++i) values.emplace(axes[i].variable, indices[i]);
  return values;
}

Nest AtPosition(const Nest& part, const Expr& position) {
  const Nest merged = MergeAxes(Flatten(part));
  const ExprMap<Expr> indices = SplitPosition(position, merged.axes);
  return Flatten(Nest{{}, Substitute(merged.target, indices), Substitute(merged.value, indices)});
}

Expr TotalExtent(const Axes& axes) { return Simplify(Product(ExtentsOf(axes))); }

}  // namespace limber::compiler
