// Sizes in bytes, in a form that is quick to compare: a literal times symbolic factors.

#ifndef LIMBER_COMPILER_ANALYSIS_BYTE_COUNT_H_
#define LIMBER_COMPILER_ANALYSIS_BYTE_COUNT_H_

#include <cstdint>

#include "compiler/ir/graph/nodes.h"

namespace limber::compiler {

// Every planned tensor starts on a cache line.
inline constexpr int64_t kTensorAlignment = 64;

// Never negative, as each of a tensor's dimensions has been checked.
struct ByteCount {
  int64_t coefficient = 1;
  Exprs factors;

  // The size of the tensor that `allocation` makes.
  static ByteCount Of(const Binding& allocation);

  Expr ToExpr() const;
  bool HasFactorsOf(const ByteCount& other) const;
  // Whether this is provably at most `room`, which may have been made by Max and Aligned.
  bool FitsIn(const Expr& room) const;
};

// `bytes` rounded up to the alignment.
Expr Aligned(const Expr& bytes);

// `a + b`. Two literals that overflow are a compile error, where the operator would wrap them.
Expr AddBytes(const Expr& a, const Expr& b);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_ANALYSIS_BYTE_COUNT_H_
