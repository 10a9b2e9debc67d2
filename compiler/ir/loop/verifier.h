// Checks the invariants of loop IR that every pass relies on, in time linear in the function.

#ifndef LIMBER_COMPILER_IR_LOOP_VERIFIER_H_
#define LIMBER_COMPILER_IR_LOOP_VERIFIER_H_

#include "compiler/ir/loop/nodes.h"

namespace limber::compiler {

// Throws CompileError for the first fault.
void Verify(const PrimFunc& kernel);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_IR_LOOP_VERIFIER_H_
