// A hand-written kernel in the form that code generation needs, and what its callers must add.

#ifndef LIMBER_COMPILER_PASSES_PREPARE_CHECKED_KERNEL_H_
#define LIMBER_COMPILER_PASSES_PREPARE_CHECKED_KERNEL_H_

#include <cstddef>
#include <vector>

#include "compiler/ir/loop/nodes.h"

namespace limber::compiler {

struct CheckedKernel {
  PrimFunc kernel;
  // New parameters. The temporaries follow the last buffer, where `call_tir` puts further outputs.
  std::vector<Buffer> temporaries;
  size_t first_temporary = 0;
  Exprs symbols;  // These come last.
};

// Defined by check_kernels.cc.
CheckedKernel CheckKernel(const PrimFunc& kernel);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_PASSES_PREPARE_CHECKED_KERNEL_H_
