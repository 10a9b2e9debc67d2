// The meaning of each scalar operation in ir/arith/expr.h, on plain values.

#ifndef LIMBER_COMPILER_IR_LOOP_SCALAR_H_
#define LIMBER_COMPILER_IR_LOOP_SCALAR_H_

#include <cstdint>
#include <optional>

#include "compiler/ir/arith/expr.h"

namespace limber::compiler {

// A value of some dtype: an integer or a bool widened to 64 bits, or the bits of a float.
using Word = int64_t;

// The value of `dtype` that the low bytes of `bits` hold.
Word Narrow(DType dtype, uint64_t bits);

// For a float `dtype`.
Word WordOfReal(DType dtype, double value);
double RealOfWord(DType dtype, Word word);

Word WordOfLiteral(const Expr& literal);
Expr LiteralOfWord(DType dtype, Word word);

Word Convert(DType from, DType to, Word word);

// Whether `Compute` may give nothing.
bool CanFail(ExprKind kind, DType dtype);

// Any kind outside Domain::kSpecial, on operands of `dtype`. Nothing stands for a run-time error.
std::optional<Word> Compute(ExprKind kind, DType dtype, Word a, Word b, Word c);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_IR_LOOP_SCALAR_H_
