// Broadcasting: the result's shape, its checks, and the index into each operand.

#include "compiler/ops/common/broadcast.h"

#include <algorithm>
#include <optional>
#include <string>

#include "compiler/ir/arith/printer.h"

namespace limber::compiler {
namespace {

// The literal c for which `clipped` is min(size, c). From c = 2 on, `clipped` is 1 only when `size`
// is, so the two broadcast exactly when they are equal.
std::optional<int64_t> ClippingLimit(const Expr& clipped, const Expr& size) {
  if (!clipped.Is(ExprKind::kMin)) return std::nullopt;
  for (const int side : {0, 1}) {
    const std::optional<int64_t> limit = clipped[side].AsInteger();
    if (limit >= 2 && Simplify(clipped[1 - side] - size).IsLiteral(0)) return limit;
  }
  return std::nullopt;
}

// Requires `size` to be within its limit, if `clipped` is `size` cut to one.
bool RequireUnclipped(Builder& builder, const Expr& clipped, const Expr& size) {
  const std::optional<int64_t> limit = ClippingLimit(clipped, size);
  if (!limit) return false;
  builder.Require(LessEqual(size, *limit),
                  EscapeMessage(ToString(size)) +
                      " is {0}, but can be at most {1}: it must match a slice of a tensor that "
                      "has only {1} entries",
                  size, *limit);
  return true;
}

std::string Mismatch(const Exprs& a, const char* relation, const Exprs& b) {
  return "cannot broadcast " + EscapeMessage(ToString(a) + relation + ToString(b)) +
         ": sizes {0} and {1} differ";
}

// Names each candidate once, so that sizes do not grow with every operator that joins them.
Expr Joined(const Expr& left, const Expr& right) {
  Exprs candidates = BroadcastCandidates(left);
  for (const Expr& size : BroadcastCandidates(right)) {
    if (std::ranges::count(candidates, size) == 0) candidates.push_back(size);
  }
  if (candidates.size() == BroadcastCandidates(right).size()) return right;
  Expr joined = candidates.back();
  for (size_t i = candidates.size() - 1; i-- > 0;) {
    joined = Select(Equal(candidates[i], 1), joined, candidates[i]);
  }
  return joined;
}

Expr SizeFromEnd(const Exprs& shape, size_t distance) {
  return distance <= shape.size() ? shape[shape.size() - distance] : Expr(1);
}

}  // namespace

Exprs BroadcastCandidates(Expr size) {
  Exprs candidates;
  for (; size.Is(ExprKind::kSelect) && size[0] == Equal(size[2], 1); size = Expr(size[1])) {
    candidates.push_back(size[2]);
  }
  candidates.push_back(size);
  return candidates;
}

Exprs BroadcastShapes(Builder& builder, const Exprs& a, const Exprs& b) {
  const auto broadcast = [&](const Expr& left, const Expr& right) {
    if (right.IsLiteral(1) || builder.analyzer().CanProveEqual(left, right)) return left;
    if (left.IsLiteral(1) || RequireUnclipped(builder, left, right)) return right;
    if (RequireUnclipped(builder, right, left)) return left;
    builder.Require(Or(Equal(left, right), Or(Equal(left, 1), Equal(right, 1))),
                    Mismatch(a, " with ", b), left, right);
    if (builder.analyzer().CanProve(NotEqual(right, 1))) return right;
    return Joined(left, right);
  };
  Exprs result;
  for (size_t distance = std::max(a.size(), b.size()); distance > 0; --distance) {
    const Expr left = builder.analyzer().Simplify(SizeFromEnd(a, distance));
    const Expr right = builder.analyzer().Simplify(SizeFromEnd(b, distance));
    result.push_back(broadcast(left, right));
  }
  return builder.analyzer().Simplify(result);
}

void RequireBroadcastsTo(Builder& builder, const Exprs& shape, const Exprs& target) {
  if (shape.size() > target.size()) {
    Fail("cannot broadcast ", ToString(shape), " to ", ToString(target), ", of lower rank");
  }
  for (size_t distance = shape.size(); distance > 0; --distance) {
    const Expr size = builder.analyzer().Simplify(SizeFromEnd(shape, distance));
    const Expr wanted = SizeFromEnd(target, distance);
    if (size.IsLiteral(1) || builder.analyzer().CanProveEqual(size, wanted)) continue;
    if (RequireUnclipped(builder, size, wanted)) continue;
    builder.Require(Or(Equal(size, wanted), Equal(size, 1)), Mismatch(shape, " to ", target), size,
                    wanted);
  }
}

Exprs BroadcastIndex(const Exprs& shape, const Exprs& result_shape, const Exprs& index) {
  const size_t skipped = result_shape.size() - shape.size();
  Exprs operand_index;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Expr& size = shape[axis];
    const Expr& result_size = result_shape[skipped + axis];
    const Expr& position = index[skipped + axis];
    if (size.IsLiteral(1)) {
      operand_index.emplace_back(0);
    } else if (size == result_size || Simplify(size - result_size).IsLiteral(0) ||
               ClippingLimit(size, result_size)) {
      operand_index.push_back(position);
    } else {
      // A stride of 0 or 1 keeps the index linear in the position.
      operand_index.push_back(position * Simplify(Select(Equal(size, 1), 0, 1)));
    }
  }
  return operand_index;
}

Expr ReadBroadcast(const Element& element, const Atom& operand) {
  return element.read(operand,
                      BroadcastIndex(operand.shape(), *element.type.dimensions, element.index));
}

}  // namespace limber::compiler
