// Divides a program's kernels into units, which LLVM can compile at the same time.

#ifndef LIMBER_COMPILER_CODEGEN_LLVM_UNITS_H_
#define LIMBER_COMPILER_CODEGEN_LLVM_UNITS_H_

#include <vector>

#include "compiler/ir/loop/nodes.h"

namespace limber::compiler {

// It has its own copy of each helper that its kernels call.
using KernelUnit = std::vector<const PrimFunc*>;

// The division does not depend on the machine, so neither does the module.
std::vector<KernelUnit> DivideIntoUnits(const std::vector<PrimFunc>& kernels);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_CODEGEN_LLVM_UNITS_H_
