// A nest: loops whose iterations are independent, around one store. It is the form in which
// operators become kernels, and in which schedules take kernels apart again.

#ifndef LIMBER_COMPILER_IR_LOOP_NEST_H_
#define LIMBER_COMPILER_IR_LOOP_NEST_H_

#include <vector>

#include "compiler/ir/arith/analyzer.h"
#include "compiler/ir/loop/nodes.h"

namespace limber::compiler {

struct Axis {
  Expr variable;
  Expr extent;
};
using Axes = std::vector<Axis>;

struct Nest {
  Axes axes;  // Outermost first.
  Expr target;
  Expr value;  // The whole computation as one DAG, reductions included.
};

// A nest's statements: `levels[d]` runs inside the first d loops, and the last ends in the store.
// Each reduction, shared value and loop invariant is named as far out as its axes allow. That
// alone turns a softmax or a norm into a few passes over each row.
std::vector<Body> PlaceValues(const Nest& nest);

// True when every loop runs. Values placed outside a loop must not be computed otherwise.
Expr IsNonEmpty(const Axes& axes);
Body Guarded(const Expr& condition, Body body);

// `levels`, as from `PlaceValues`, inside plain loops.
Body WrapInLoops(const Axes& axes, std::vector<Body> levels);
Body ToLoops(const Nest& nest);

// `expr` with a kernel's locals, in order of definition, put in place of their names.
Expr InlineLocals(const std::vector<Let>& locals, const Expr& expr);

Analyzer WithinLoops(const Axes& axes);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_IR_LOOP_NEST_H_
