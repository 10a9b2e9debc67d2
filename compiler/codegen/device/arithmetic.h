// Arithmetic as C text, with the meaning that ir/arith/expr.h gives it. Operands are names or
// literals, so they may be repeated. A 16-bit float is held in an f32.

#ifndef LIMBER_COMPILER_CODEGEN_DEVICE_ARITHMETIC_H_
#define LIMBER_COMPILER_CODEGEN_DEVICE_ARITHMETIC_H_

#include <string>
#include <vector>

#include "compiler/ir/arith/expr.h"

namespace limber::compiler {

namespace c {

std::string RegisterType(DType dtype);
std::string MemoryType(DType dtype);
std::string FromMemory(DType dtype, const std::string& stored);
std::string ToMemory(DType dtype, const std::string& value);
// A value's bits as an unsigned integer, and back.
std::string ToBits(DType dtype, const std::string& value);
std::string FromBits(DType dtype, const std::string& bits);

std::string Literal(const Expr& literal);
std::string Convert(DType from, DType to, const std::string& value);
// Any kind outside Domain::kSpecial. An integer divisor must not be 0, and sizes wrap.
std::string Compute(ExprKind kind, DType dtype, const std::vector<std::string>& operands);
// Whether an operation on sizes overflowed, given its wrapped result.
std::string Overflowed(ExprKind kind, DType dtype, const std::string& a, const std::string& b,
                       const std::string& result);

}  // namespace c

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_CODEGEN_DEVICE_ARITHMETIC_H_
