// The tidying that folding and simplifying share.

#ifndef LIMBER_COMPILER_PASSES_COMMON_CLEANUP_H_
#define LIMBER_COMPILER_PASSES_COMMON_CLEANUP_H_

#include <optional>

#include "compiler/ir/graph/builder.h"

namespace limber::compiler {

// The atom that `binding` only gives another name: that of an alias, a field of a literal tuple,
// a cast that checks nothing, or a shape that the types give.
std::optional<Atom> RenamedAtom(const Binding& binding);

// Drops the bindings that have no effect and whose values nothing needs.
void RemoveDeadBindings(Function& function);

// Drops the private functions and the kernels that no public function reaches.
void RemoveUnreachableGlobals(Program& program);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_PASSES_COMMON_CLEANUP_H_
