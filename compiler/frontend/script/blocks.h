// Turns a kernel's block, and the loops around it, into plain loop IR.

#ifndef LIMBER_COMPILER_FRONTEND_SCRIPT_BLOCKS_H_
#define LIMBER_COMPILER_FRONTEND_SCRIPT_BLOCKS_H_

#include <vector>

#include "compiler/ir/loop/nodes.h"

namespace limber::compiler::script {

struct Loop {
  Expr variable;
  Expr extent;
  Location location;
  std::string thread_axis = {};
};

// What is left of a block once its axes are substituted.
struct KernelBlock {
  Exprs spatial_axes;
  Exprs reduce_axes;  // Each is 0 in the first step of the reduction.
  Exprs predicates;   // From T.where.
  Body before_init;
  Body init;
  Body body;
};

// `body` inside `loops`, of which the first is the outermost.
Body Nest(const std::vector<Loop>& loops, Body body);

// `block` as the whole body of `loops`. Its init moves out in front of the reduction's loops, so
// that it also runs when they are empty, and a plain accumulation becomes one store of a Reduce.
// Where the init cannot move, it runs in the reduction's first step.
Body Nest(const std::vector<Loop>& loops, KernelBlock block);

}  // namespace limber::compiler::script

#endif  // LIMBER_COMPILER_FRONTEND_SCRIPT_BLOCKS_H_
