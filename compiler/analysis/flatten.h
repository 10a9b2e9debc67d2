// Flat indices, in which strides can be read off and axes merged.

#ifndef LIMBER_COMPILER_ANALYSIS_FLATTEN_H_
#define LIMBER_COMPILER_ANALYSIS_FLATTEN_H_

#include "compiler/ir/loop/nest.h"

namespace limber::compiler {

// Gives each access in `expr` one index, simplified within `axes` and the reductions around it.
Expr Flatten(const Expr& expr, const Axes& axes);
Nest Flatten(const Nest& nest);

// Joins neighbouring axes that every access crosses as one.
Nest MergeAxes(Nest nest);

// Each axis's variable in terms of `position`, which counts through them all.
ExprMap<Expr> SplitPosition(const Expr& position, const Axes& axes);
// `part` with its axes counted by the one variable `position`.
Nest AtPosition(const Nest& part, const Expr& position);
Expr TotalExtent(const Axes& axes);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_ANALYSIS_FLATTEN_H_
