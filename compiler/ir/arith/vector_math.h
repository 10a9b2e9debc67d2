// The common transcendental functions as plain float32 arithmetic, which runs in vectors.

#ifndef LIMBER_COMPILER_IR_ARITH_VECTOR_MATH_H_
#define LIMBER_COMPILER_IR_ARITH_VECTOR_MATH_H_

#include <optional>

#include "compiler/ir/arith/expr.h"

namespace limber::compiler {

// `call` spelt out, if it is exp, log, erf or tanh of float32 or narrower. NaN and infinities
// behave as in libm. The error is under 3 units in the last place for exp and log, and under 8 for
// erf and tanh.
std::optional<Expr> ExpandMath(const Expr& call);

// exp of a float32 that is at most 0, except that it gives 0 in place of a subnormal number. Many
// processors take a hundred times as long to multiply by one of those.
Expr SoftmaxWeight(const Expr& below_greatest);
inline constexpr double kLogOfLeastWeight = -87.3365;

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_IR_ARITH_VECTOR_MATH_H_
