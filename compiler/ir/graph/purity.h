// Purity as the script language means it. It is looser than having no effect: any function may
// check, allocate, kill and call kernels directly.

#ifndef LIMBER_COMPILER_IR_GRAPH_PURITY_H_
#define LIMBER_COMPILER_IR_GRAPH_PURITY_H_

#include "compiler/ir/graph/nodes.h"

namespace limber::compiler {

// Whether only a function marked `pure=False` or `relax.force_pure` may contain `binding`.
bool IsImpure(const Program& program, const Binding& binding);

// Whether a dataflow block may contain `binding`.
bool IsDataflow(const Program& program, const Binding& binding);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_IR_GRAPH_PURITY_H_
