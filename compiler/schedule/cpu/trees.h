// The CPU schedule of R.tree_ensemble.

#ifndef LIMBER_COMPILER_SCHEDULE_CPU_TREES_H_
#define LIMBER_COMPILER_SCHEDULE_CPU_TREES_H_

#include "compiler/ir/graph/operator.h"

namespace limber::compiler {

Body ScheduleTrees(const Loops& loops);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_SCHEDULE_CPU_TREES_H_
