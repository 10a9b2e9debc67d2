// The public face of an Interpreter.
#include "limber/virtual_machine.h"

#include <algorithm>

#include "vm/base/errors.h"
#include "vm/run/interpreter.h"

namespace limber {

std::chrono::steady_clock::time_point DeadlineAfter(double seconds) {
  constexpr double kCentury = 3e9;
  const std::chrono::duration<double> wait(seconds < kCentury ? std::max(seconds, 0.0) : kCentury);
  return std::chrono::steady_clock::now() +
         std::chrono::duration_cast<std::chrono::nanoseconds>(wait);
}

VirtualMachine::VirtualMachine(const MachineOptions& options)
    : interpreter_(std::make_unique<vm::Interpreter>(options)) {}
VirtualMachine::VirtualMachine(VirtualMachine&&) noexcept = default;
VirtualMachine& VirtualMachine::operator=(VirtualMachine&&) noexcept = default;
VirtualMachine::~VirtualMachine() = default;

absl::StatusOr<Value> VirtualMachine::Call(const EntryPoint& function,
                                           absl::Span<const Value> arguments) {
  return interpreter_->Call(*function.routine_, arguments);
}

absl::StatusOr<Value> VirtualMachine::Call(const EntryPoint& function,
                                           absl::Span<const Value> arguments,
                                           const CallOptions& options) {
  return Invoke(Value::Function(function.routine_.get()), arguments, options);
}

absl::StatusOr<Value> VirtualMachine::Invoke(const Value& function,
                                             absl::Span<const Value> arguments,
                                             const CallOptions& options) {
  LIMBER_RETURN_IF_ERROR(interpreter_->Start(function, arguments, options));
  return interpreter_->Finish();
}

int VirtualMachine::threads() const { return interpreter_->threads(); }

int64_t VirtualMachine::arena_bytes() const { return interpreter_->held_bytes(); }

DeviceTraffic VirtualMachine::device_traffic() const { return interpreter_->traffic(); }

}  // namespace limber
