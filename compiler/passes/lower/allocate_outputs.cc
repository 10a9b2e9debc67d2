// Turns each `call_tir` into an allocation of each output and a direct call of the kernel.

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "compiler/analysis/lowered_forms.h"
#include "compiler/ir/graph/traverse.h"
#include "compiler/ops/language/kernel_call.h"
#include "compiler/passes/passes.h"

namespace limber::compiler {
namespace {

// Allocates a tensor, or a tuple of them, and appends each to `outputs`.
Atom Allocate(Builder& builder, const Type& type, const std::string& name, int64_t device,
              Atoms& outputs) {
  if (type.Is(Type::Kind::kTuple)) {
    Atoms fields;
    for (const Type& field : type.fields) {
      fields.push_back(Allocate(builder, field, builder.UniqueName(name), device, outputs));
    }
    return Atom::Tuple(std::move(fields));
  }
  const Atom tensor = Atom::Variable(name, type);
  RequireValidShape(builder, tensor.shape());
  builder.Emit(Bind(tensor, "builtin.alloc_tensor",
                    {Atom::Shape(tensor.shape()), Atom::OfDType(tensor.dtype()),
                     Atom::Scalar(device), Atom::String("global")},
                    builder.location()));
  outputs.push_back(tensor);
  return tensor;
}

Atom AllocateUnowned(Builder& builder, const Binding& binding) {
  const Type& type = binding.variable.type();
  const std::vector<int64_t> indices = binding.arguments[2].integers();
  Atoms operands = binding.arguments[1].fields();
  Atoms results;
  for (const int64_t index : indices) {
    const Type& output = type.IsTensor() ? type : type.fields[results.size()];
    results.push_back(index >= 0
                          ? operands[index]
                          : Allocate(builder, output, builder.UniqueName(binding.variable.text()),
                                     kDeviceIndex, operands));
  }
  const Atoms call = {binding.arguments[0], Atom::Tuple(operands), Atom::OfType(Type::Tuple({})),
                      binding.arguments[4]};
  builder.Emit(Statement("call", {call[0], Atom::Tuple(CallTirOperands(call))}, binding.location));
  return type.IsTensor() ? results[0] : Atom::Tuple(results);
}

std::optional<Atom> AllocateForCall(Builder& builder, const Binding& binding) {
  if (binding.Is("vm.call_tir_owned")) return AllocateUnowned(builder, binding);
  if (!binding.Is("call_tir")) return std::nullopt;
  Atoms outputs;
  const bool is_on_host = builder.program().FindKernel(binding.arguments[0].text())->is_host_func;
  Atom result = Allocate(builder, binding.arguments[2].type(), binding.variable.text(),
                         is_on_host ? kHostIndex : kDeviceIndex, outputs);
  Atoms operands = CallTirOperands(binding.arguments);
  std::ranges::move(outputs, operands.begin() + std::ssize(binding.arguments[1].fields()));
  builder.Emit(Statement("call", {binding.arguments[0], Atom::Tuple(operands)}, binding.location));
  return result;
}

}  // namespace

void AllocateOutputs(Program& program) { RewriteFunctions(program, AllocateForCall); }

}  // namespace limber::compiler
