// Factors sizes, and compares those whose symbolic factors are the same.

#include "compiler/analysis/byte_count.h"

#include <algorithm>

#include "compiler/ir/arith/analyzer.h"

namespace limber::compiler {
namespace {

[[noreturn]] void FailTooLarge() {
  Fail("this needs more bytes of memory than an int64 can count");
}

// A negative literal stays a factor, so that the factors' product is as non-negative as the whole.
void MultiplyBy(const Expr& factor, ByteCount& count) {
  if (factor.Is(ExprKind::kMultiply)) {
    MultiplyBy(factor[0], count);
    MultiplyBy(factor[1], count);
  } else if (factor.AsInteger() >= 0) {
    if (__builtin_mul_overflow(count.coefficient, factor->integer, &count.coefficient)) {
      FailTooLarge();
    }
  } else {
    count.factors.push_back(factor);
  }
}

Expr RoundUp(const Expr& bytes) {
  return FloorDivide(AddBytes(bytes, kTensorAlignment - 1), kTensorAlignment) * kTensorAlignment;
}

bool IsMultipleOfAlignment(const Expr& bytes) {
  if (bytes.Is(ExprKind::kMax)) return std::ranges::all_of(bytes->operands, IsMultipleOfAlignment);
  ByteCount count;
  MultiplyBy(bytes, count);
  return count.coefficient % kTensorAlignment == 0;
}

}  // namespace

ByteCount ByteCount::Of(const Binding& allocation) {
  const Exprs& shape = allocation.variable.shape();
  if (std::ranges::find(shape, Expr(0)) != shape.end()) return {.coefficient = 0};
  ByteCount count = {.coefficient = ByteSize(allocation.variable.dtype())};
  Locating(allocation.location, [&] {
    for (const Expr& dimension : shape) MultiplyBy(dimension, count);
  });
  return count;
}

Expr ByteCount::ToExpr() const {
  return factors.empty() ? Expr(coefficient) : Product(factors) * coefficient;
}

bool ByteCount::HasFactorsOf(const ByteCount& other) const {
  return std::ranges::is_permutation(factors, other.factors);
}

bool ByteCount::FitsIn(const Expr& room) const {
  ByteCount whole;
  MultiplyBy(room, whole);
  if (HasFactorsOf(whole) && coefficient <= whole.coefficient) return true;
  if (room.Is(ExprKind::kMax)) return FitsIn(room[0]) || FitsIn(room[1]);
  const bool is_rounded = room.Is(ExprKind::kMultiply) && room[0].Is(ExprKind::kFloorDivide) &&
                          room[0][0].Is(ExprKind::kAdd) && room == RoundUp(room[0][0][0]);
  return is_rounded ? FitsIn(room[0][0][0]) : Analyzer().CanProve(LessEqual(ToExpr(), room));
}

Expr Aligned(const Expr& bytes) { return IsMultipleOfAlignment(bytes) ? bytes : RoundUp(bytes); }

Expr AddBytes(const Expr& a, const Expr& b) {
  int64_t sum = 0;
  if (a.AsInteger() && b.AsInteger() && __builtin_add_overflow(a->integer, b->integer, &sum)) {
    FailTooLarge();
  }
  return a.IsLiteral(0) ? b : a + b;
}

}  // namespace limber::compiler
