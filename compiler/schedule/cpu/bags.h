// The schedule of R.nn.embedding_bag.

#ifndef LIMBER_COMPILER_SCHEDULE_CPU_BAGS_H_
#define LIMBER_COMPILER_SCHEDULE_CPU_BAGS_H_

#include "compiler/ir/graph/operator.h"
#include "vm/base/target.h"

namespace limber::compiler {

Body ScheduleBags(const Loops& loops, const vm::Target& target);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_SCHEDULE_CPU_BAGS_H_
