// Lets a function compute its results in the caller's buffers.

#ifndef LIMBER_COMPILER_CODEGEN_BYTECODE_MARK_RESULTS_H_
#define LIMBER_COMPILER_CODEGEN_BYTECODE_MARK_RESULTS_H_

#include <string>
#include <vector>

#include "vm/format/executable.h"

namespace limber::compiler {

// Gives `vm.builtin.alloc_storage` a result's number as a last argument, wherever the storage is
// sure to become that result and only kernels see it first. `builtins` is the module's table.
void MarkResults(vm::Function& function, const std::vector<std::string>& builtins);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_CODEGEN_BYTECODE_MARK_RESULTS_H_
