// The loop IR interpreter: the oracle against which schedules and generated code are tested.

#ifndef LIMBER_COMPILER_IR_LOOP_INTERPRETER_H_
#define LIMBER_COMPILER_IR_LOOP_INTERPRETER_H_

#include <optional>

#include "compiler/ir/loop/checks.h"
#include "compiler/ir/loop/nodes.h"
#include "vm/format/kernel_abi.h"

namespace limber::compiler {

// Runs an unscheduled `kernel` under the kernel ABI, on any number of threads at once. Every way in
// which it can fail is added to `checks`, and that includes each access being out of range.
vm::HostKernel InterpretedKernel(const PrimFunc& kernel, CheckTable& checks);

// The literal that `closed` stands for. Nothing if it fails, loads or has a free variable.
std::optional<Expr> Evaluate(const Expr& closed);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_IR_LOOP_INTERPRETER_H_
