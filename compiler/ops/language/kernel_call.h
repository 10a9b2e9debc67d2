// Checks a call against a prim function's parameters. This is why a kernel need not check them.

#ifndef LIMBER_COMPILER_OPS_LANGUAGE_KERNEL_CALL_H_
#define LIMBER_COMPILER_OPS_LANGUAGE_KERNEL_CALL_H_

#include "compiler/ir/arith/traverse.h"
#include "compiler/ir/graph/builder.h"

namespace limber::compiler {

// The symbols that only the kernel's buffer shapes define, in order of first use.
Exprs ImplicitSymbols(const PrimFunc& kernel);

// What `call_tir(gvar, args, out_ty, tir_vars)` passes, in the kernel's order. An atom of kind
// kType stands for each output.
Atoms CallTirOperands(const Atoms& arguments);

// Requires that `operands` fit the kernel's parameters in count, kind, dtype, rank and every
// dimension. Returns the caller's value for each of the kernel's implicit symbols, and for each
// scalar parameter that is a size.
ExprMap<Expr> MatchKernelCall(Builder& builder, const PrimFunc& kernel, const Atoms& operands);

// The prim function that `binding` calls directly, or null if it is anything else.
const PrimFunc* DirectlyCalledKernel(const Program& program, const Binding& binding);

// Requires that a tensor of this shape can exist: no negative size, and not too many axes.
void RequireValidShape(Builder& builder, const Exprs& shape);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_OPS_LANGUAGE_KERNEL_CALL_H_
