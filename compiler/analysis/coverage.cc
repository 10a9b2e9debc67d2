// Follows the statements in order, and keeps boxes of elements that are sure to have been written.
// A store writes a box of one element, a loop lays its body's boxes end to end, and boxes that
// touch are joined. A box may reach outside the buffer, and claims nothing about that part.

#include "compiler/analysis/coverage.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/ir/arith/analyzer.h"
#include "compiler/ir/loop/traverse.h"

namespace limber::compiler {
namespace {

// These keep the proof linear in the size of the kernel.
constexpr size_t kMostBoxes = 16;
constexpr int kDeepestLocal = 32;

constexpr int64_t kNear = int64_t{1} << 32;

struct Span {
  Expr first;
  Expr count;

  Expr end() const { return first + count; }
  bool Uses(const Expr& variable) const {
    return Contains(first, variable) || Contains(count, variable);
  }
};
using Box = std::vector<Span>;  // One span for each axis.
using Boxes = std::vector<Box>;

// The one box that `a` and `b` make, if `b` starts where `a` ends.
std::optional<Box> Joined(const Box& a, const Box& b, const Analyzer& analyzer) {
  std::optional<Box> joined;
  for (size_t axis = 0; axis < a.size(); ++axis) {
    if (a[axis].first == b[axis].first && a[axis].count == b[axis].count) continue;
    if (joined || !analyzer.CanProveEqual(a[axis].end(), b[axis].first)) return std::nullopt;
    joined = a;
    (*joined)[axis].count = Simplify(a[axis].count + b[axis].count);
  }
  return joined.value_or(a);
}

void Add(Boxes& boxes, Box box, const Analyzer& analyzer) {
  for (auto other = boxes.begin(); other != boxes.end(); ++other) {
    std::optional<Box> joined = Joined(*other, box, analyzer);
    if (!joined) joined = Joined(box, *other, analyzer);
    if (!joined) continue;
    boxes.erase(other);
    return Add(boxes, *std::move(joined), analyzer);
  }
  if (boxes.size() < kMostBoxes) boxes.push_back(std::move(box));
}

// What a loop of `extent` steps writes, if each step moves `span` on by its own length.
std::optional<Span> Swept(const Span& span, const Expr& variable, const Expr& extent,
                          const Analyzer& analyzer) {
  const std::optional<Expr> stride = StrideAlong(span.first, variable);
  // Two negative counts would make a positive one.
  const bool has_sign =
      analyzer.CanProve(LessEqual(0, span.count)) || analyzer.CanProve(LessEqual(0, extent));
  if (!stride || !has_sign || Contains(span.count, variable)) return std::nullopt;
  const bool goes_up = analyzer.CanProveEqual(*stride, span.count);
  if (!goes_up && !analyzer.CanProveEqual(-*stride, span.count)) return std::nullopt;
  const Expr lowest_step = goes_up ? Expr(0) : extent - 1;
  return Span{Simplify(Substitute(span.first, {{variable, lowest_step}})),
              Simplify(span.count * extent)};
}

class Walker {
 public:
  // With `is_flat`, the buffer is seen as one axis, which suits loops that have been fused.
  Walker(const Buffer& buffer, bool is_flat)
      : buffer_(buffer),
        is_flat_(is_flat),
        shape_(is_flat ? Exprs{Product(buffer->shape)} : buffer->shape) {}

  Coverage Run(std::span<const Stmt> body) {
    const Boxes written = Walk(body, Analyzer());
    if (reads_unwritten_) return Coverage::kUnknown;
    Box whole;
    for (const Expr& size : shape_) whole.push_back({0, size});
    return Covers(written, whole, Analyzer()) ? Coverage::kFills : Coverage::kReadsOwnWrites;
  }

 private:
  // Whether a size or an index provably fits in 64 bits, by lying near the buffer's own sizes.
  // Those are bounded by memory, unless the buffer is empty, and then there is nothing to cover.
  bool Fits(const Expr& value, const Analyzer& analyzer) const {
    if (value->dtype != DType::kInt64 || value->operands.empty()) return true;
    Exprs sizes = buffer_->shape;
    sizes.push_back(Product(buffer_->shape));
    return std::ranges::any_of(sizes, [&](const Expr& size) {
      return analyzer.CanProve(LessEqual(value, size + kNear)) &&
             analyzer.CanProve(LessEqual(-size - kNear, value));
    });
  }

  // `expr` in terms of counters and sizes. None if it depends on memory, which may change, or if
  // the kernel's arithmetic may wrap where the analyzer's does not. Sums and products that wrap are
  // still right modulo 2^64, so only the operands of other operations must fit.
  std::optional<Expr> Stable(const Expr& expr, const Analyzer& analyzer) const {
    const Expr inlined = Substitute(expr, locals_);
    bool is_stable = true;
    Visit(inlined, [&](const Expr& node) {
      const bool is_modular = node.Is(ExprKind::kAdd) || node.Is(ExprKind::kSubtract) ||
                              node.Is(ExprKind::kMultiply) || node.Is(ExprKind::kNegate);
      const auto fits = [&](const Expr& operand) { return Fits(operand, analyzer); };
      is_stable = is_stable && !node.Is(ExprKind::kLoad) && !unstable_locals_.contains(node) &&
                  (is_modular || std::ranges::all_of(node->operands, fits));
    });
    return is_stable ? std::optional(inlined) : std::nullopt;
  }

  std::optional<Expr> StableExtent(const Expr& extent, const Analyzer& analyzer) const {
    const std::optional<Expr> stable = Stable(extent, analyzer);
    return stable && Fits(*stable, analyzer) ? stable : std::nullopt;
  }

  Analyzer Assuming(Analyzer analyzer, const Expr& condition) const {
    if (const std::optional<Expr> stable = Stable(condition, analyzer)) analyzer.Assume(*stable);
    return analyzer;
  }

  Analyzer InLoop(Analyzer analyzer, const Expr& variable, const Expr& extent) const {
    if (const std::optional<Expr> stable = StableExtent(extent, analyzer))
      analyzer.BindLoop(variable, *stable);
    return analyzer;
  }

  // An index that is not stable may be anywhere on its axis.
  Box BoxOf(const Expr& access, const Analyzer& analyzer) const {
    Box box;
    Exprs indices;
    for (size_t axis = 0; axis < access->operands.size(); ++axis) {
      const std::optional<Expr> index = Stable(access[axis], analyzer);
      if (!index && is_flat_) return {{0, shape_[0]}};
      box.push_back(index ? Span{analyzer.Simplify(*index), 1} : Span{0, shape_[axis]});
      indices.push_back(box.back().first);
    }
    return is_flat_ ? Box{{analyzer.Simplify(FlattenIndex(indices, buffer_->shape)), 1}} : box;
  }

  bool Covers(const Boxes& boxes, const Box& wanted, const Analyzer& analyzer) const {
    const auto at_most = [&](const Expr& a, const Expr& b) {
      return analyzer.CanProve(LessEqual(a, b));
    };
    return std::ranges::any_of(boxes, [&](const Box& box) {
      for (size_t axis = 0; axis < box.size(); ++axis) {
        const Span& span = box[axis];
        if (!at_most(span.first, 0) && !at_most(span.first, wanted[axis].first)) return false;
        if (!at_most(shape_[axis], span.end()) && !at_most(wanted[axis].end(), span.end()))
          return false;
      }
      return true;
    });
  }

  // Whether `condition` is false only where `box` has no element in the buffer.
  bool OnlyGuards(const Expr& condition, const Box& box, Analyzer analyzer) const {
    for (size_t axis = 0; axis < box.size(); ++axis) {
      Expr index = box[axis].first;
      if (!box[axis].count.IsLiteral(1)) {
        const Expr offset = Symbol("offset");
        analyzer.BindLoop(offset, box[axis].count);
        index = index + offset;
      }
      analyzer.Assume(LessEqual(0, index));
      analyzer.Assume(Less(index, shape_[axis]));
    }
    const std::optional<Expr> stable = Stable(condition, analyzer);
    return stable && analyzer.CanProve(*stable);
  }

  void CheckReads(const Expr& root, const Analyzer& analyzer) {
    Replace(root, [&](const Expr& node) -> std::optional<Expr> {
      if (reads_unwritten_) return node;
      if (node.Is(ExprKind::kReduce)) {
        CheckReads(node[1], analyzer);
        CheckReads(node[2], InLoop(analyzer, node[0], node[1]));
        return node;
      }
      if (node->buffer == buffer_) {
        const Box read = BoxOf(node, analyzer);
        reads_unwritten_ = std::ranges::none_of(
            open_, [&](const Boxes* written) { return Covers(*written, read, analyzer); });
      }
      return std::nullopt;
    });
  }

  Boxes WalkLoop(const For& loop, const Analyzer& analyzer) {
    CheckReads(loop.extent, analyzer);
    Boxes each_step = Walk(loop.body, InLoop(analyzer, loop.variable, loop.extent));
    const std::optional<Expr> extent = StableExtent(loop.extent, analyzer);
    if (!extent) return {};
    const auto moves = [&](const Span& span) { return span.Uses(loop.variable); };
    Boxes written;
    for (Box& box : each_step) {
      const auto moving = std::ranges::find_if(box, moves);
      if (moving == box.end()) {
        if (OnlyGuards(Less(0, *extent), box, analyzer)) written.push_back(box);
      } else if (const std::optional<Span> span = Swept(*moving, loop.variable, *extent, analyzer);
                 span && std::ranges::count_if(box, moves) == 1) {
        *moving = *span;
        written.push_back(box);
      }
    }
    return written;
  }

  Boxes WalkBranch(const If& branch, const Analyzer& analyzer) {
    CheckReads(branch.condition, analyzer);
    const Expr conditions[] = {branch.condition, Not(branch.condition)};
    const Boxes sides[] = {Walk(branch.then_body, Assuming(analyzer, conditions[0])),
                           Walk(branch.else_body, Assuming(analyzer, conditions[1]))};
    Boxes written;
    for (const int side : {0, 1}) {
      for (const Box& box : sides[side]) {
        if (Covers(sides[1 - side], box, analyzer) || OnlyGuards(conditions[side], box, analyzer))
          written.push_back(box);
      }
    }
    return written;
  }

  Boxes WalkStatement(const Stmt& stmt, const Analyzer& analyzer) {
    if (const For* loop = stmt.As<For>()) return WalkLoop(*loop, analyzer);
    if (const If* branch = stmt.As<If>()) return WalkBranch(*branch, analyzer);
    if (const Store* store = stmt.As<Store>()) {
      CheckReads(store->value, analyzer);
      bool is_known = store->target->buffer == buffer_;
      for (const Expr& index : store->target->operands) {
        CheckReads(index, analyzer);
        is_known = is_known && Stable(index, analyzer);
      }
      return is_known ? Boxes{BoxOf(store->target, analyzer)} : Boxes{};
    }
    VisitExprs({stmt}, [&](const Expr& expr) { CheckReads(expr, analyzer); });
    if (const Let* let = stmt.As<Let>()) {
      const std::optional<Expr> value = Stable(let->value, analyzer);
      if (value && (*value)->depth <= kDeepestLocal) {
        locals_.insert_or_assign(let->variable, *value);
      } else {
        unstable_locals_.insert(let->variable);
      }
    }
    return {};
  }

  Boxes Walk(std::span<const Stmt> body, const Analyzer& analyzer) {
    Boxes written;
    open_.push_back(&written);
    for (const Stmt& stmt : body) {
      for (Box& box : WalkStatement(stmt, analyzer)) Add(written, std::move(box), analyzer);
    }
    open_.pop_back();
    return written;
  }

  const Buffer& buffer_;
  const bool is_flat_;
  const Exprs shape_;
  ExprMap<Expr> locals_;
  ExprSet unstable_locals_;
  std::vector<const Boxes*> open_;  // What each body around this statement has written so far.
  bool reads_unwritten_ = false;
};

}  // namespace

Coverage FindCoverage(std::span<const Stmt> body, const Buffer& buffer) {
  const Coverage by_axes = Walker(buffer, /*is_flat=*/false).Run(body);
  if (by_axes == Coverage::kFills || buffer->shape.size() < 2) return by_axes;
  return std::max(by_axes, Walker(buffer, /*is_flat=*/true).Run(body));
}

}  // namespace limber::compiler
