// A kernel's entry in the module: its slots, and what debuggers and profilers say of it.

#ifndef LIMBER_COMPILER_CODEGEN_BYTECODE_DESCRIBE_KERNEL_H_
#define LIMBER_COMPILER_CODEGEN_BYTECODE_DESCRIBE_KERNEL_H_

#include "compiler/ir/loop/nodes.h"
#include "vm/format/executable.h"

namespace limber::compiler {

vm::Kernel DescribeKernel(const PrimFunc& kernel);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_CODEGEN_BYTECODE_DESCRIBE_KERNEL_H_
