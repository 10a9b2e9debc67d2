// Row kernels pass over each row several times. This keeps them from repeating costly work.

#ifndef LIMBER_COMPILER_SCHEDULE_CPU_ROWS_H_
#define LIMBER_COMPILER_SCHEDULE_CPU_ROWS_H_

#include "compiler/ir/loop/nest.h"

namespace limber::compiler {

// `before`, the Lets that a row computes first, and then the loop over `column` around `inside`.
// Where a reduction and the last pass compute the same costly value for each element, as softmax
// does its exponential, an extra loop first keeps that value in the output row.
Body StageRow(const Body& before, const Axis& column, const Body& inside);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_SCHEDULE_CPU_ROWS_H_
