// A contraction is recognised by which axes its two factors use, so transposed, sliced and batched
// products are all one case, and so are convolutions. Packed weights are recognised by their
// strides, so the expression that decodes them can be any.

#include "compiler/schedule/cpu/match_contraction.h"

#include <algorithm>

#include "compiler/analysis/flatten.h"

namespace limber::compiler {
namespace {

// With fewer columns than this, most of a panel would be padding.
constexpr int64_t kFewestColumns = 4;

Expr Narrow(const Expr& factor) { return factor.Is(ExprKind::kCast) ? factor[0] : factor; }

// `expr` for the lanes of a panel. The variable of `place` counts within a group, and is gone from
// the result. Nothing unless each load is contiguous or the same in every lane. Whole rows of a
// buffer are read, so the last panel is in range too.
std::optional<Expr> AcrossPanel(const Contraction& product, const Expr& expr, const Axis& place) {
  const Expr& lane = Counters().lane;
  const int columns = product.tile.columns;
  const Expr width = columns * place.extent;
  const Axes inside = {{lane, columns}, place};
  const Expr column = product.panel * columns + lane;
  const Analyzer analyzer = WithinLoops(inside);
  // A division by several groups cannot tell the places of one apart.
  const auto by_groups = [&](const Expr& node) {
    if (!node.Is(ExprKind::kFloorDivide) || !Contains(node, place.variable) ||
        !Simplify(FloorModulo(node[1], place.extent)).IsLiteral(0))
      return node;
    return FloorDivide(analyzer.Simplify(FloorDivide(node[0], place.extent)),
                       FloorDivide(node[1], place.extent));
  };
  const Expr whole = analyzer.Simplify(
      Rewrite(Flatten(Substitute(expr, {{product.column.variable, column}}), inside), by_groups));
  bool fits = DataChecks(whole).empty() && !Contains(whole, ExprKind::kIfThenElse);
  Replace(whole, [&](const Expr& node) -> std::optional<Expr> {
    if (node == lane || node == place.variable) fits = false;
    if (!node.Is(ExprKind::kLoad)) return std::nullopt;
    const Expr start =
        Simplify(node[0] - lane * place.extent - (place.extent.IsLiteral(1) ? 0 : place.variable));
    const auto varies = [&](const Expr& index) {
      return Contains(index, lane) || Contains(index, place.variable);
    };
    const Exprs& shape = node->buffer->shape;
    const bool is_row = !varies(start) && !shape.empty() && shape.back() == width &&
                        Simplify(FloorModulo(start, width)).IsLiteral(0);
    fits &= !Contains(node[0], ExprKind::kLoad) && (is_row || !varies(node[0]));
    return node;
  });
  if (!fits) return std::nullopt;
  if (place.extent.IsLiteral(1)) return whole;
  return Flatten(Substitute(whole, {{lane, 0}, {place.variable, lane}}), {});
}

// Decoding in the microkernel is for weights that are smaller than what they decode to.
bool IsPacked(const Expr& panel, const Contraction& product) {
  if (panel.Is(ExprKind::kLoad))
    return StrideAlong(panel[0], product.depth_variable()) == Expr(product.tile.columns);
  bool has_narrow_load = false;
  Visit(panel, [&](const Expr& node) {
    has_narrow_load |= node.Is(ExprKind::kLoad) && Contains(node, Counters().lane) &&
                       ByteSize(node->dtype) < ByteSize(panel->dtype);
  });
  return has_narrow_load;
}

// The same product in dot products, if its factors are narrow and both can be read in place.
std::optional<Contraction> InGroups(Contraction product, const std::optional<Scaling>& scaling,
                                    const vm::Target& target) {
  const Expr left = Narrow(product.left);
  const Expr right = Narrow(product.right);
  const int group = ChooseGroup(target, left->dtype, right->dtype);
  const DType sums = IsFloat(left->dtype) ? DType::kFloat32 : DType::kInt32;
  const Axis depth = product.sum.depth;
  if (group == 1 || product.left->dtype != sums || !Contains(right, ExprKind::kLoad) ||
      !left.Is(ExprKind::kLoad) || StrideAlong(left[0], depth.variable) != Expr(1) ||
      !Simplify(FloorModulo(depth.extent, group)).IsLiteral(0)) {
    return std::nullopt;
  }
  const Expr steps = Simplify(FloorDivide(depth.extent, group));
  const Axis place = {Symbol("place"), group};
  const Expr step = scaling ? Counters().step : depth.variable;
  product.tile = WithGroups(target, product.tile, left->dtype, group, scaling.has_value());
  product.unit = group;
  product.sum.depth.extent = steps;
  product.left = Flatten(Substitute(left, {{depth.variable, scaling ? 0 : step * group}}), {});

  const Expr position = (steps.IsLiteral(1) ? 0 : step * group) + place.variable;
  const auto across_panel = [&](const Expr& factor) {
    // Bytes are widened to meet words.
    const Expr narrow =
        ByteSize(left->dtype) == 1 ? Narrow(factor) : Cast(left->dtype, Narrow(factor));
    return AcrossPanel(product, Substitute(narrow, {{depth.variable, position}}), place);
  };
  product.packed = across_panel(product.right);
  if (product.crossing) {
    const std::optional<Expr> panel = across_panel(product.crossing->panel);
    if (!panel) return std::nullopt;
    product.crossing->panel = *panel;
    // Both halves of a step's weights and factors take registers, and so do their two sums.
    const int vectors = product.tile.columns / product.tile.lanes;
    product.tile.rows = std::min(product.tile.rows, (target.vector_registers - 4) / vectors - 2);
  }
  if (scaling) {
    const Expr term = Substitute(scaling->term, {{scaling->dot, Counters().dot}});
    const std::optional<Expr> across = AcrossPanel(product, term, {place.variable, 1});
    product.sum.depth = scaling->spans;
    product.unit = static_cast<int>(depth.extent->integer);
    if (!across || StrideAlong(product.left[0], product.depth_variable()) != depth.extent)
      return std::nullopt;
    product.spans = {static_cast<int>(steps->integer), *across};
  }
  return product.packed && product.ReadsLeftInPlace() ? std::optional(product) : std::nullopt;
}

std::optional<Contraction> Plain(const Nest& nest, const Sum& sum, const Expr& left,
                                 const Expr& right, const vm::Target& target) {
  auto [batch, rows, columns] = SortAxes(nest.axes, left, right);
  const Expr& k = sum.depth.variable;
  if (columns.empty() || !Contains(left, k) || !Contains(right, k)) return std::nullopt;
  const Axis column = columns.back();
  batch.insert(batch.end(), columns.begin(), columns.end() - 1);
  return Contraction{sum,   1,    left,   right,
                     batch, rows, column, ChooseTile(target, sum.whole->dtype, column.extent)};
}

// Each factor is the int16 sum of an element of the data and a weight.
std::optional<Contraction> MatchCrossed(const Nest& nest, const Sum& sum,
                                        const vm::Target& target) {
  const Expr first = Narrow(sum.factors[0]);
  const Expr second = Narrow(sum.factors[1]);
  for (const Expr& factor : {first, second}) {
    if (!factor.Is(ExprKind::kAdd) || factor->dtype != DType::kInt16 ||
        !factor[0].Is(ExprKind::kLoad))
      return std::nullopt;
  }
  const Expr gap = Simplify(second[0][0] - first[0][0]);
  if (first[0]->buffer != second[0]->buffer || !gap.AsInteger()) return std::nullopt;
  const DType dtype = sum.whole->dtype;
  std::optional<Contraction> product =
      Plain(nest, sum, Cast(dtype, first[0]), Cast(dtype, second[1]), target);
  const auto is_in_weights = [&](const Axis& axis) { return Contains(first[1], axis.variable); };
  if (!product || std::ranges::any_of(product->rows, is_in_weights)) return std::nullopt;
  product->crossing = {gap, Cast(dtype, first[1])};
  return InGroups(*product, std::nullopt, target);
}

std::optional<Contraction> Orient(const Nest& nest, const Sum& sum,
                                  const std::optional<Scaling>& scaling, int left,
                                  const vm::Target& target) {
  const std::optional<Contraction> plain =
      Plain(nest, sum, sum.factors[left], sum.factors[1 - left], target);
  if (!plain) return std::nullopt;
  Contraction product = *plain;
  if (std::optional<Contraction> grouped = InGroups(product, scaling, target); grouped || scaling)
    return grouped;
  const std::optional<Expr> panel = AcrossPanel(product, product.right, {Symbol("place"), 1});
  if (panel && IsPacked(*panel, product)) product.packed = panel;
  // Copying a panel for each tap would cost more than the tiles gain.
  const bool copying_pays = sum.taps.empty() && product.column.extent.AsInteger().value_or(
                                                    kFewestColumns) >= kFewestColumns;
  return product.packed || copying_pays ? std::optional(product) : std::nullopt;
}

}  // namespace

bool Contraction::ReadsLeftInPlace() const {
  if (!left.Is(ExprKind::kLoad) || !DataChecks(left).empty()) return false;
  const auto is_even = [&](const Axis& counter) {
    const std::optional<Expr> stride = StrideAlong(left[0], counter.variable);
    const auto varies = [&](const Axis& axis) { return Contains(*stride, axis.variable); };
    return stride && !Contains(*stride, ExprKind::kLoad) && std::ranges::none_of(rows, varies);
  };
  return is_even(sum.depth) && std::ranges::all_of(sum.taps, is_even);
}

// Either factor can supply the columns. Packed weights decide; else contiguous stores do.
std::optional<Contraction> MatchContraction(const Nest& nest, const vm::Target& target) {
  const std::optional<Scaling> scaling = OnlyScaledSum(nest);
  const std::optional<Sum> sum = scaling ? scaling->AsSum() : OnlySumOfProducts(nest);
  if (!sum) return std::nullopt;
  if (std::optional<Contraction> crossed =
          scaling ? std::nullopt : MatchCrossed(nest, *sum, target))
    return crossed;
  std::optional<Contraction> given = Orient(nest, *sum, scaling, 0, target);
  std::optional<Contraction> swapped = Orient(nest, *sum, scaling, 1, target);
  if (!given || !swapped) return given ? given : swapped;
  const bool swap_is_contiguous = swapped->column.variable == nest.axes.back().variable;
  return swap_is_contiguous && !given->packed ? swapped : given;
}

}  // namespace limber::compiler
