// Builds small executables by hand, and runs them.
#ifndef LIMBER_TESTS_VM_SUPPORT_H_
#define LIMBER_TESTS_VM_SUPPORT_H_

#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "limber/virtual_machine.h"
#include "vm/format/executable.h"

namespace limber::vm {

inline Operand R(int64_t index) { return Operand::Register(index); }
inline Operand I(int64_t value) { return Operand::Immediate(value); }
inline Operand H(int64_t slot) { return Operand::HeapSlot(slot); }

// Appends to its last function. Instruction n is placed at test.py, line n + 1.
class Assembler {
 public:
  Assembler& Begin(const std::string& name, const std::vector<std::string>& parameters,
                   std::vector<HeapSlot> heap = {});
  // The new register that takes the result, or none if the opcode has no result.
  Operand Emit(Opcode opcode, int target, std::vector<Operand> operands);
  // `name` without a dot is short for vm.builtin.name.
  Operand Builtin(const std::string& name, std::vector<Operand> operands);
  void Kernel(KernelFunction function, std::vector<SlotKind> slots, std::vector<Operand> operands);
  void Return(Operand value) { Emit(Opcode::kReturn, 0, {value}); }

  Operand Constant(Value value);
  Operand Text(const std::string& text) { return Constant(Value::String(text)); }
  Operand Type(DType dtype) { return Constant(Value::OfDType(dtype)); }
  Operand Shape(Dimensions shape) { return Constant(Value::Shape(shape)); }
  // A float32 tensor on new storage of the given scope.
  Operand Allocate(Operand shape, const std::string& scope);

  Function& function() { return executable.functions.back(); }
  absl::StatusOr<Module> Link() const;
  EntryPoint Main() const { return Link().value().Find("main").value(); }
  absl::StatusOr<Value> Run(absl::Span<const Value> arguments = {},
                            const MachineOptions& options = {}) const;

  Executable executable;
  std::vector<HostKernel> host_kernels;
  BuiltinTable builtins = StandardBuiltins();
};

// main(x: float32[n]) = x doubled `count` times, with the temporaries in frame memory.
Assembler DoublingChain(int count);

Value Floats(const std::vector<float>& elements);
std::vector<float> Elements(const Value& tensor);

// Whether `status` is an error whose message has every one of `phrases`.
testing::AssertionResult FailsWith(const absl::Status& status,
                                   const std::vector<std::string>& phrases);
template <typename T>
testing::AssertionResult FailsWith(const absl::StatusOr<T>& result,
                                   const std::vector<std::string>& phrases) {
  return FailsWith(result.status(), phrases);
}

}  // namespace limber::vm

#endif  // LIMBER_TESTS_VM_SUPPORT_H_
