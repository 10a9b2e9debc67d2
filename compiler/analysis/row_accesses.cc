// A failed check is no concern here: a batch that fails is run again, one call at a time.

#include "compiler/analysis/row_accesses.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "compiler/ir/arith/polynomial.h"
#include "compiler/ir/loop/traverse.h"

namespace limber::compiler {
namespace {

std::optional<Expr> ExactQuotient(const Expr& dividend, const Expr& divisor) try {
  if (divisor.IsLiteral(0)) return std::nullopt;
  const auto [quotient, remainder] = Polynomial(dividend).DivideBy(Polynomial(divisor));
  return remainder.AsConstant() == 0 ? std::optional(quotient.ToExpr()) : std::nullopt;
} catch (const Polynomial::TooLarge&) {
  return std::nullopt;
}

Expr SizeAfter(const Exprs& shape, int axis) {
  return Product({shape.begin() + axis + 1, shape.end()});
}

}  // namespace

bool Batch::Affects(const Expr& expr) const {
  return std::ranges::any_of(FreeVariables(expr), [&](const Expr& symbol) {
    return symbol == rows_ || symbol == row_ || symbol == unknown_;
  });
}

bool Batch::Affects(const Exprs& shape) const {
  return std::ranges::any_of(shape, [&](const Expr& size) { return Affects(size); });
}

std::optional<RowLayout> Batch::LayoutOf(const Exprs& shape, std::optional<Expr> inner) const {
  const auto is_affected = [&](const Expr& size) { return Affects(size); };
  if (std::ranges::count_if(shape, is_affected) != 1) return std::nullopt;
  const auto size = std::ranges::find_if(shape, is_affected);
  const std::optional<Expr> each = ExactQuotient(*size, rows_);
  if (!each || Affects(*each)) return std::nullopt;
  const std::optional<Expr> outer = inner ? ExactQuotient(*each, *inner) : 1;
  if (!outer) return std::nullopt;
  return RowLayout{static_cast<int>(size - shape.begin()), *outer, inner.value_or(*each)};
}

std::optional<RowLayout> Batch::Reshaped(const RowLayout& layout, const Exprs& from,
                                         const Exprs& to) const {
  const std::optional<RowLayout> whole = LayoutOf(to);
  if (!whole) return std::nullopt;
  const std::optional<Expr> inner = ExactQuotient(
      Simplify(layout.inner * SizeAfter(from, layout.axis)), Simplify(SizeAfter(to, whole->axis)));
  if (inner) return LayoutOf(to, inner);
  // The sizes may be equal only by a check. Rows that come first in both shapes are the same rows.
  const auto leads = [](const RowLayout& rows, const Exprs& shape) {
    return rows.outer.IsLiteral(1) &&
           Product({shape.begin(), shape.begin() + rows.axis}).IsLiteral(1);
  };
  return leads(layout, from) && leads(*whole, to) ? whole : std::nullopt;
}

Buffer RowAccesses::Declare(DType dtype, const Exprs& shape,
                            const std::optional<RowLayout>& layout) {
  Buffer buffer = MakeBuffer("", dtype, shape);
  if (layout) layouts_.emplace(buffer, *layout);
  return buffer;
}

Expr RowAccesses::Counter(const Expr& extent) {
  if (extent.IsLiteral(1)) return 0;
  Expr counter = Symbol("i");
  analyzer_.BindLoop(counter, extent);
  return counter;
}

Expr RowAccesses::PositionInRow(const RowLayout& layout) {
  analyzer_.BindLoop(batch_.row_, batch_.rows_);
  return (Counter(layout.outer) * batch_.rows_ + batch_.row_) * layout.inner +
         Counter(layout.inner);
}

Exprs RowAccesses::AnyIndex(const Exprs& shape, const std::optional<RowLayout>& layout) {
  Exprs index;
  for (const Expr& size : shape)
    index.push_back(layout && layout->axis == std::ssize(index) ? PositionInRow(*layout)
                                                                : Counter(size));
  return index;
}

Expr RowAccesses::Relative(const Expr& node) const {
  if (node.Is(ExprKind::kCheckedIndex)) return node[0];
  const auto found = node.Is(ExprKind::kLoad) ? layouts_.find(node->buffer) : layouts_.end();
  if (found == layouts_.end()) return node;
  const auto& [axis, outer, inner] = found->second;
  const Expr& rows = batch_.rows_;
  Exprs index = node->operands;
  const Expr block = FloorDivide(index[axis], inner);
  const bool is_major = outer.IsLiteral(1);
  const Expr distance = (is_major ? block : FloorModulo(block, rows)) - batch_.row_;
  index[axis] = FloorModulo(index[axis], inner);
  index.push_back(is_major ? 0 : FloorDivide(block, rows));
  index.push_back(distance * rows);  // Even a fixed distance must leave a trace.
  return Load(MakeBuffer("", node->dtype, Exprs(index.size(), Symbol("size"))), index);
}

bool RowAccesses::StaysInRow(const Expr& element) const {
  const Expr relative = Rewrite(element, [&](const Expr& node) { return Relative(node); });
  return !batch_.Affects(relative) || !batch_.Affects(analyzer_.Simplify(relative));
}

bool RowAccesses::StaysInRow(const For& loop) {
  const absl::Cleanup restore = [this, outside = analyzer_] { analyzer_ = outside; };
  if (StaysInRow(loop.extent)) {
    analyzer_.BindLoop(loop.variable, loop.extent);
    return StaysInRow(loop.body);
  }
  const std::optional<RowLayout> layout = batch_.LayoutOf({loop.extent});
  if (locals_ || !layout) return false;
  locals_.emplace();
  const ExprMap<Expr> position = {{loop.variable, PositionInRow(*layout)}};
  const bool stays =
      StaysInRow(MapExprs(loop.body, [&](const Expr& expr) { return Substitute(expr, position); }));
  locals_.reset();
  return stays;
}

bool RowAccesses::StaysInRow(const Body& body) {
  return std::ranges::all_of(body, [&](const Stmt& stmt) {
    if (const For* loop = stmt.As<For>()) return StaysInRow(*loop);
    if (const Allocate* allocation = stmt.As<Allocate>(); allocation != nullptr && locals_)
      locals_->insert(allocation->buffer);
    if (const Store* store = stmt.As<Store>(); store != nullptr && locals_) {
      const Buffer& written = store->target->buffer;
      if (!locals_->contains(written) && !layouts_.contains(written)) return false;
    }
    bool stays = true;
    MapChildren(
        stmt,
        [&](const Expr& expr) {
          stays = stays && StaysInRow(expr);
          return expr;
        },
        [&](const Body& inner) {
          stays = stays && StaysInRow(inner);
          return Body();
        });
    return stays;
  });
}

}  // namespace limber::compiler
