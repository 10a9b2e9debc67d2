// Reads a prim function that only returns an expression of its scalar parameters, as TVM's
// ComputePrimValue makes. It touches no memory, so it becomes a private Relax function.

#ifndef LIMBER_COMPILER_FRONTEND_SCRIPT_FORMULA_READER_H_
#define LIMBER_COMPILER_FRONTEND_SCRIPT_FORMULA_READER_H_

#include "compiler/frontend/script/python/syntax.h"
#include "compiler/frontend/script/terms/evaluator.h"
#include "compiler/ir/graph/nodes.h"

namespace limber::compiler::script {

// Whether the prim function ends in `return e` or `T.ret(e)`.
bool IsFormula(const Statement& definition, const Evaluator& outer);
Function ReadFormula(const Statement& definition, const Evaluator& outer);

}  // namespace limber::compiler::script

#endif  // LIMBER_COMPILER_FRONTEND_SCRIPT_FORMULA_READER_H_
