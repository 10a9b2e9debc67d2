// When each tensor that a function allocates is in use, and the proof that a plan respects it.

#ifndef LIMBER_COMPILER_ANALYSIS_LIFETIMES_H_
#define LIMBER_COMPILER_ANALYSIS_LIFETIMES_H_

#include "compiler/ir/graph/traverse.h"

namespace limber::compiler {

// Positions count bindings in the order written, those in branches too.
struct Lifetime {
  int first = 0;
  int last = 0;
  bool escapes = false;  // Something may keep the tensor, so `last` means nothing.
};

// For each `builtin.alloc_tensor` and `memory.alloc_tensor`. A use of an alias is a use.
AtomMap<Lifetime> FindLifetimes(const Program& program, const Function& function);

// Throws CompileError unless it can prove that each tensor in frame storage lies inside it, stays
// in its function, and shares no byte with another that is live.
void CheckMemoryPlan(const Program& program);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_ANALYSIS_LIFETIMES_H_
