// Reads a `T.prim_func` into loop IR.

#ifndef LIMBER_COMPILER_FRONTEND_SCRIPT_KERNEL_READER_H_
#define LIMBER_COMPILER_FRONTEND_SCRIPT_KERNEL_READER_H_

#include "compiler/frontend/script/python/syntax.h"
#include "compiler/frontend/script/terms/evaluator.h"
#include "compiler/ir/loop/nodes.h"

namespace limber::compiler::script {

// Blocks and their axes leave no trace, and every loop counts an int64 from 0.
PrimFunc ReadKernel(const Statement& definition, const Evaluator& outer);

}  // namespace limber::compiler::script

#endif  // LIMBER_COMPILER_FRONTEND_SCRIPT_KERNEL_READER_H_
