// How tightly Python's operators bind, for the parser and the printer to agree on.

#ifndef LIMBER_COMPILER_IR_ARITH_PRECEDENCE_H_
#define LIMBER_COMPILER_IR_ARITH_PRECEDENCE_H_

#include <cstdint>

namespace limber::compiler::precedence {

enum Precedence : uint8_t {
  kLoosest,
  kLogicalOr,
  kLogicalAnd,
  kLogicalNot,
  kComparison,
  kBitOr,
  kBitXor,
  kBitAnd,
  kShift,
  kSum,
  kTerm,
  kUnary,
  kPower,
};

}  // namespace limber::compiler::precedence

#endif  // LIMBER_COMPILER_IR_ARITH_PRECEDENCE_H_
