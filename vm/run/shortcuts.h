// Finds the runs of builtin calls that the interpreter can do in one piece.
#ifndef LIMBER_VM_RUN_SHORTCUTS_H_
#define LIMBER_VM_RUN_SHORTCUTS_H_

#include "vm/run/program.h"

namespace limber::vm {

// Call once the routine's steps are translated. Each step stays as it is, for a debugger to run.
void AddShortcuts(Routine& routine);

}  // namespace limber::vm

#endif  // LIMBER_VM_RUN_SHORTCUTS_H_
