// The test assembler.
#include "tests/vm/support.h"

#include <algorithm>

#include "vm/run/program.h"

namespace limber::vm {
namespace {

// (state, input, output, count)
int32_t Double(Slot* slots, KernelContext* context) {
  const auto* in = static_cast<const float*>(slots[1].address);
  std::transform(in, in + slots[3].integer, static_cast<float*>(slots[2].address),
                 [](float x) { return 2 * x; });
  return kKernelOk;
}

}  // namespace

Assembler& Assembler::Begin(const std::string& name, const std::vector<std::string>& parameters,
                            std::vector<HeapSlot> heap) {
  Function& added = executable.functions.emplace_back();
  added.signature.name = name;
  for (const std::string& parameter : parameters) added.signature.parameters.push_back({parameter});
  added.register_count = static_cast<int>(parameters.size());
  added.heap = std::move(heap);
  return *this;
}

Operand Assembler::Emit(Opcode opcode, int target, std::vector<Operand> operands) {
  const int destination =
      Info(opcode).writes_destination ? function().register_count++ : kNoRegister;
  const int line = static_cast<int>(function().instructions.size()) + 1;
  function().instructions.push_back(
      {opcode, destination, target, std::move(operands), {"test.py", line, 1}});
  return destination == kNoRegister ? Operand::None() : R(destination);
}

Operand Assembler::Builtin(const std::string& name, std::vector<Operand> operands) {
  executable.builtins.push_back(name.find('.') == std::string::npos ? "vm.builtin." + name : name);
  return Emit(Opcode::kCallBuiltin, static_cast<int>(executable.builtins.size()) - 1,
              std::move(operands));
}

void Assembler::Kernel(KernelFunction function, std::vector<SlotKind> slots,
                       std::vector<Operand> operands) {
  const int index = static_cast<int>(executable.kernels.size());
  executable.kernels.push_back({"kernel" + std::to_string(index), std::move(slots)});
  if (function != nullptr) host_kernels.push_back({function});
  Emit(Opcode::kCallKernel, index, std::move(operands));
}

Operand Assembler::Constant(Value value) {
  executable.constants.push_back(std::move(value));
  return Operand::Constant(std::ssize(executable.constants) - 1);
}

Operand Assembler::Allocate(Operand shape, const std::string& scope) {
  const Operand dtype = Type(DType::kFloat32);
  const Operand storage = Builtin("alloc_storage", {shape, I(0), dtype, Text(scope)});
  return Builtin("alloc_tensor", {storage, I(0), shape, dtype});
}

absl::StatusOr<Module> Assembler::Link() const {
  return Program::Link(executable, builtins, host_kernels);
}

absl::StatusOr<Value> Assembler::Run(absl::Span<const Value> arguments,
                                     const MachineOptions& options) const {
  return VirtualMachine(options).Call(Main(), arguments);
}

Assembler DoublingChain(int count) {
  Assembler a;
  a.Begin("main", {"x"}, {{"n", "dimension 0 of parameter x"}});
  const Operand subject = a.Text("parameter x of main");
  const Operand heap = a.Builtin("alloc_shape_heap", {I(1)});
  a.Builtin("check_tensor_info", {R(0), I(1), a.Type(DType::kFloat32), subject});
  a.Builtin("match_shape", {R(0), heap, I(1), I(1), I(0), subject});
  const Operand shape = a.Builtin("make_shape", {heap, I(1), I(1), I(0)});
  Operand last = R(0);
  for (int i = 1; i <= count; ++i) {
    const Operand out = a.Allocate(shape, i == count ? "global" : "frame");
    a.Kernel(Double, {SlotKind::kAddress, SlotKind::kAddress, SlotKind::kInteger},
             {last, out, H(0)});
    last = out;
  }
  a.Return(last);
  return a;
}

Value Floats(const std::vector<float>& elements) {
  Value tensor = Value::NewTensor(DType::kFloat32, {std::ssize(elements)}).value();
  std::ranges::copy(elements, static_cast<float*>(tensor.data()));
  return tensor;
}

std::vector<float> Elements(const Value& tensor) {
  const auto* data = static_cast<const float*>(tensor.data());
  return {data, data + tensor.element_count()};
}

testing::AssertionResult FailsWith(const absl::Status& status,
                                   const std::vector<std::string>& phrases) {
  if (status.ok()) return testing::AssertionFailure() << "it succeeded";
  for (const std::string& phrase : phrases) {
    if (status.message().find(phrase) == std::string::npos) {
      return testing::AssertionFailure() << "'" << phrase << "' is missing from: " << status;
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace limber::vm
