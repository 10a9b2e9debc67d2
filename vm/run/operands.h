// Reads a frame in the terms of its function's bytecode, for tools. What is read may be borrowed.
#ifndef LIMBER_VM_RUN_OPERANDS_H_
#define LIMBER_VM_RUN_OPERANDS_H_

#include <vector>

#include "limber/execution.h"
#include "vm/run/interpreter.h"

namespace limber::vm {

// An address becomes the tensor that its layout describes, or none if its memory is not there.
Value ReadOperand(Frame& frame, const Operand& operand);
std::vector<Value> ReadOperands(Frame& frame, const Instruction& instruction);

Callee CalleeOf(const Executable& executable, const Instruction& instruction);

}  // namespace limber::vm

#endif  // LIMBER_VM_RUN_OPERANDS_H_
