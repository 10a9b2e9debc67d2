// The size that -1 stands for in a reshape.

#ifndef LIMBER_COMPILER_OPS_TENSOR_RESHAPE_H_
#define LIMBER_COMPILER_OPS_TENSOR_RESHAPE_H_

#include "compiler/ir/graph/builder.h"

namespace limber::compiler {

// The element count of `shape` over that of `others`, rounded down. Factors that they share cancel
// first, so the result is simple, and is defined even when such a factor is 0.
Expr RemainingSize(const Analyzer& analyzer, const Exprs& shape, const Exprs& others);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_OPS_TENSOR_RESHAPE_H_
