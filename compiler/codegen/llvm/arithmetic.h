// The operations of ir/arith/expr.h on LLVM values, scalar or vector. Nothing here branches on data
// or can fail: the caller has already checked divisors.
//
// In registers a bool is an i1, and a 16-bit float is a float that holds a value of its dtype.

#ifndef LIMBER_COMPILER_CODEGEN_LLVM_ARITHMETIC_H_
#define LIMBER_COMPILER_CODEGEN_LLVM_ARITHMETIC_H_

#include <vector>

#include "compiler/ir/arith/expr.h"
#include "llvm/IR/IRBuilder.h"

namespace limber::compiler {

class Arithmetic {
 public:
  explicit Arithmetic(llvm::IRBuilder<>& builder) : builder_(builder) {}

  llvm::Type* RegisterType(DType dtype, int lanes = 1) const;
  llvm::Type* MemoryType(DType dtype, int lanes = 1) const;
  llvm::Value* FromMemory(DType dtype, llvm::Value* stored) const;
  llvm::Value* ToMemory(DType dtype, llvm::Value* value) const;

  llvm::Value* Convert(DType from, DType to, llvm::Value* value) const;
  // Any kind that `Apply` makes, on operands of `dtype`.
  llvm::Value* Compute(ExprKind kind, DType dtype, const std::vector<llvm::Value*>& operands) const;
  llvm::Value* ReduceLanes(ExprKind combiner, DType dtype, llvm::Value* vector) const;

 private:
  llvm::Value* OnIntegers(ExprKind kind, bool is_signed, llvm::Value* a, llvm::Value* b) const;
  llvm::Value* Divide(ExprKind kind, bool is_signed, llvm::Value* a, llvm::Value* b) const;
  llvm::Value* Shift(ExprKind kind, bool is_signed, llvm::Value* a, llvm::Value* count) const;
  llvm::Value* IntegerPower(bool is_signed, llvm::Value* base, llvm::Value* exponent) const;
  llvm::Value* OnReals(ExprKind kind, const std::vector<llvm::Value*>& operands) const;
  llvm::Value* RealModulo(llvm::Value* a, llvm::Value* b) const;
  llvm::Value* CallLibm(std::string_view name, const std::vector<llvm::Value*>& operands) const;
  llvm::Value* RoundTo(DType dtype, llvm::Value* value) const;
  llvm::Value* NarrowToOdd(llvm::Value* wide) const;
  llvm::Value* ToShortInteger(DType to, llvm::Value* real) const;

  llvm::IRBuilder<>& builder_;
};

// 1 for a scalar.
int LanesOf(const llvm::Value* value);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_CODEGEN_LLVM_ARITHMETIC_H_
