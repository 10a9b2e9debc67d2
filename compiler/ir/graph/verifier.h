// Checks the invariants of graph IR that every pass relies on, in time linear in the program.

#ifndef LIMBER_COMPILER_IR_GRAPH_VERIFIER_H_
#define LIMBER_COMPILER_IR_GRAPH_VERIFIER_H_

#include "compiler/ir/graph/nodes.h"

namespace limber::compiler {

// Throws CompileError for the first fault in any function or prim function.
void Verify(const Program& program);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_IR_GRAPH_VERIFIER_H_
