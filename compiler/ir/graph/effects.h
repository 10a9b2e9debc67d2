// What a binding may do besides giving its value, and so what a pass may do with it.

#ifndef LIMBER_COMPILER_IR_GRAPH_EFFECTS_H_
#define LIMBER_COMPILER_IR_GRAPH_EFFECTS_H_

#include "compiler/ir/graph/nodes.h"
#include "compiler/ir/graph/traverse.h"

namespace limber::compiler {

// Whether `binding` must run exactly as written: never dropped, merged, folded or reordered.
// A call that takes or returns an object counts even if it is marked pure, as KV caches rely on it.
bool HasEffect(const Binding& binding);

// The variables of `function` whose memory a kernel or an impure callee may overwrite, with
// everything that may share that memory. Such a variable has no one value, so it can't become a
// constant, stand in for another, or be read later than the program reads it.
AtomSet OverwrittenVariables(const Program& program, const Function& function);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_IR_GRAPH_EFFECTS_H_
