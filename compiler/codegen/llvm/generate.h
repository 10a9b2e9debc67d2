// Loop IR to bitcode and machine code. The bitcode names no CPU, so the loader can compile it for
// any.

#ifndef LIMBER_COMPILER_CODEGEN_LLVM_GENERATE_H_
#define LIMBER_COMPILER_CODEGEN_LLVM_GENERATE_H_

#include <vector>

#include "compiler/codegen/device/device_source.h"
#include "compiler/ir/loop/checks.h"
#include "compiler/ir/loop/nodes.h"
#include "vm/format/executable.h"

namespace limber::compiler {

// Code in which each kernel, helpers aside, follows the kernel ABI. Every way in which one can fail
// is added to `checks`, and the body of every launch to `device_source`.
std::vector<vm::CodeUnit> GenerateCode(const std::vector<PrimFunc>& kernels,
                                       const vm::Target& target, CheckTable& checks,
                                       DeviceSource* device_source = nullptr);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_CODEGEN_LLVM_GENERATE_H_
