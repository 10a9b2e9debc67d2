// Makes an elementwise operator from its formula.

#ifndef LIMBER_COMPILER_OPS_TENSOR_ELEMENTWISE_H_
#define LIMBER_COMPILER_OPS_TENSOR_ELEMENTWISE_H_

#include <functional>
#include <string>
#include <vector>

#include "compiler/ir/graph/operator.h"

namespace limber::compiler {

// Takes one element of each tensor operand, and then the other arguments, which are scalars.
using Formula = std::function<Expr(const Exprs&)>;

// The tensor operands broadcast and share one dtype. The formula decides which dtypes it accepts,
// and what the result's is.
Operator Elementwise(std::string name, std::string summary, std::vector<Parameter> parameters,
                     const Formula& formula);

// `formula` for floats only, with every operand in the dtype of the first. 16-bit floats are
// computed in float32 and rounded once.
Formula OnFloats(Formula formula);

Expr Sigmoid(const Expr& x);
// exp(x) - 1, which keeps its precision for the smallest x.
Expr Expm1(const Expr& x);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_OPS_TENSOR_ELEMENTWISE_H_
