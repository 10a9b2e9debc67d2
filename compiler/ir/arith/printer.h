// Scalar expressions as script text.

#ifndef LIMBER_COMPILER_IR_ARITH_PRINTER_H_
#define LIMBER_COMPILER_IR_ARITH_PRINTER_H_

#include <string>

#include "compiler/ir/arith/expr.h"

namespace limber::compiler {

// Text for people, in error messages and debug tables: `k + 1`, `min(n, 512)`.
std::string ToString(const Expr& expr);
// A shape, as Python writes a tuple: `(n, 4)`, `(n,)`.
std::string ToString(const Exprs& shape);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_IR_ARITH_PRINTER_H_
