// The public face of a call that runs an instruction at a time.
#include "limber/execution.h"

#include <utility>

#include "vm/base/errors.h"
#include "vm/run/interpreter.h"
#include "vm/run/operands.h"

namespace limber {

using vm::Opcode;

int StackFrame::instruction() const { return frame_->position(); }

Callee StackFrame::callee() const {
  return vm::CalleeOf(frame_->routine->program().executable(), frame_->instruction());
}

std::vector<Value> StackFrame::arguments() const {
  return vm::ReadOperands(*frame_, frame_->instruction());
}

Value StackFrame::ResultOf(int instruction) const {
  const vm::Step& step = frame_->routine->steps[instruction];
  return Info(step.opcode).writes_destination ? *frame_->At<Value>(step.destination) : Value();
}

Execution::Execution(VirtualMachine& machine, Value function, absl::Span<const Value> arguments,
                     const CallOptions& options)
    : interpreter_(machine.interpreter_.get()),
      function_(std::move(function)),
      refusal_(interpreter_->Start(function_, arguments, options)) {
  if (!refusal_.ok()) interpreter_ = nullptr;
}

Execution::~Execution() {
  if (interpreter_ != nullptr) interpreter_->End();
}

bool Execution::running() const { return interpreter_ != nullptr && interpreter_->running(); }

absl::Status Execution::status() const {
  return interpreter_ != nullptr ? interpreter_->status() : refusal_;
}

void Execution::Step() {
  if (running()) interpreter_->StepAndSettle();
}

absl::Status Execution::Skip() {
  if (!running()) return absl::FailedPreconditionError("the call has no instruction left");
  vm::Frame& frame = *interpreter_->frame();
  const vm::Instruction& instruction = frame.instruction();
  const vm::Program& program = frame.routine->program();
  // The compiler checks what an embedder's function returns, so none in its place is harmless.
  const bool is_safe = instruction.opcode == Opcode::kCallKernel
                           ? !program.executable().kernels[instruction.target].is_host_func
                           : instruction.opcode == Opcode::kCallBuiltin &&
                                 program.builtin(instruction.target).state != nullptr &&
                                 program.builtin(instruction.target).result == kAnyKind;
  if (!is_safe) {
    return Invalid("'%s' cannot be skipped, as later instructions rely on it",
                   std::string(StackFrame(&frame).callee().name));
  }
  *frame.At<Value>(frame.step->destination) = Value();
  ++frame.step;
  return absl::OkStatus();
}

absl::StatusOr<Value> Execution::Finish() {
  if (interpreter_ == nullptr) return refusal_;
  refusal_ = absl::FailedPreconditionError("the call has finished");
  return std::exchange(interpreter_, nullptr)->Finish();
}

int Execution::depth() const {
  const vm::Frame* frame = interpreter_ != nullptr ? interpreter_->frame() : nullptr;
  return frame != nullptr ? frame->depth : 0;
}

StackFrame Execution::frame(int index) const {
  vm::Frame* frame = interpreter_->frame();
  for (; index > 0; --index) frame = frame->caller;
  return StackFrame(frame);
}

}  // namespace limber
