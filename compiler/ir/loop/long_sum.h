// A float sum that grows large drops its small terms: in float32, 16,777,216 + 1 is 16,777,216. So
// a long sum is kept in two parts. Terms are added to the low part, which is carried into the high
// part after each block of them. The error is then that of one block, however many there are.

#ifndef LIMBER_COMPILER_IR_LOOP_LONG_SUM_H_
#define LIMBER_COMPILER_IR_LOOP_LONG_SUM_H_

#include <cstdint>

#include "compiler/ir/loop/nodes.h"

namespace limber::compiler {

inline constexpr int64_t kTermsInBlock = 256;

inline bool IsFloatSum(ExprKind combiner, DType dtype) {
  return combiner == ExprKind::kAdd && IsFloat(dtype);
}

// Its value is `high + low`.
struct LongSum {
  Expr high;
  Expr low;
};

// Exactly the same value, with only what `high` cannot hold left in `low`.
LongSum Carried(const LongSum& sum);

// The same in place, for parts that are elements of buffers.
Body Carry(const LongSum& elements);

// Whether `step`, counted from 0, is the last of a block of `length` steps.
Expr EndsBlock(const Expr& step, int64_t length = kTermsInBlock);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_IR_LOOP_LONG_SUM_H_
