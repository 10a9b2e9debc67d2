// The functions in PyTorch's symbolic sizes and guards.

#ifndef LIMBER_COMPILER_FRONTEND_TORCH_FORMULAS_H_
#define LIMBER_COMPILER_FRONTEND_TORCH_FORMULAS_H_

#include <string>

#include "compiler/ir/arith/expr.h"

namespace limber::compiler::torch {

// `name` is that of a class in SymPy or in torch.utils._sympy. Integers and floats mix as in
// Python.
Expr ApplyFormula(const std::string& name, Exprs operands);

}  // namespace limber::compiler::torch

#endif  // LIMBER_COMPILER_FRONTEND_TORCH_FORMULAS_H_
