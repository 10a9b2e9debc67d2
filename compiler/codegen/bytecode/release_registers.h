// Frees a dead value's memory before its frame ends.

#ifndef LIMBER_COMPILER_CODEGEN_BYTECODE_RELEASE_REGISTERS_H_
#define LIMBER_COMPILER_CODEGEN_BYTECODE_RELEASE_REGISTERS_H_

#include <set>

#include "vm/format/executable.h"

namespace limber::compiler {

// Clears each of `owners`, the registers that may own memory, after the last instruction that reads
// it, unless nothing is allocated after that. Every jump in `function` must go forward.
void ReleaseRegisters(vm::Function& function, const std::set<int>& owners);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_CODEGEN_BYTECODE_RELEASE_REGISTERS_H_
