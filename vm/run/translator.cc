// Resolves names to function pointers, and operands to frame offsets and addresses.
#include "vm/run/translator.h"

#include <algorithm>

#include "vm/base/errors.h"
#include "vm/run/shortcuts.h"
#include "vm/run/stream.h"

namespace limber::vm {

absl::Status Translator::Run(Program& program, const BuiltinTable& table,
                             std::vector<KernelFunction> kernels) {
  Translator translator(program, std::move(kernels));
  LIMBER_RETURN_IF_ERROR(translator.FindBuiltins(table));
  const std::vector<Function>& functions = program.executable().functions;
  program.routines_.resize(functions.size());
  for (size_t f = 0; f < functions.size(); ++f) {
    Routine& routine = program.routines_[f];
    translator.LayOut(functions[f], routine);
    LIMBER_RETURN_IF_ERROR(translator.Translate(routine));
    AddShortcuts(routine);
  }
  return absl::OkStatus();
}

absl::Status Translator::FindBuiltins(const BuiltinTable& table) {
  for (const std::string& name : executable_.builtins) {
    const auto found = std::find_if(table.rbegin(), table.rend(),
                                    [&](const Builtin& builtin) { return builtin.name == name; });
    if (found == table.rend()) {
      return absl::NotFoundError("the module calls " + name + ", which is not a known builtin");
    }
    program_.builtins_.push_back(*found);
  }
  return absl::OkStatus();
}

void Translator::LayOut(const Function& function, Routine& routine) const {
  size_t slots = 0;
  size_t widest = 1;  // A shortcut uses the first slot as scratch.
  size_t references = 0;
  for (const Instruction& instruction : function.instructions) {
    if (instruction.opcode == Opcode::kCallKernel) {
      const size_t count = instruction.operands.size() + 1;  // State may take one.
      slots += count;
      widest = std::max(widest, count);
    } else {
      references += instruction.operands.size();
    }
  }
  routine.home = &program_;
  routine.function = &function;
  routine.device = executable_.target.device();
  routine.parameter_count = static_cast<int>(function.signature.parameters.size());
  routine.optional_count = static_cast<int>(function.signature.optional_parameters.size());
  routine.register_count = function.register_count + 1;
  routine.heap_size = static_cast<int>(function.heap.size());
  routine.registers_offset = HeapOffset(routine.heap_size);
  routine.slots_offset = routine.RegisterOffset(routine.register_count);
  routine.frame_bytes = static_cast<int64_t>(routine.slots_offset + widest * sizeof(Slot));
  routine.steps.resize(function.instructions.size());
  // Steps point into these, so they must never reallocate.
  routine.slots.reserve(slots);
  routine.references.reserve(references);
  routine.guards.reserve(references);
}

absl::Status Translator::Translate(Routine& routine) {
  const std::vector<Instruction>& instructions = routine.function->instructions;
  std::vector<bool> jumped_to(instructions.size());
  for (const Instruction& instruction : instructions) {
    if (Info(instruction.opcode).target == TargetKind::kInstruction) {
      jumped_to[instruction.target] = true;
    }
  }
  for (size_t i = 0; i < instructions.size(); ++i) {
    if (i == 0 || jumped_to[i]) known_.clear();
    const Instruction& instruction = instructions[i];
    if (absl::Status status = Translate(instruction, routine, routine.steps[i]); !status.ok()) {
      const std::string place = ToString(instruction.location);
      return About(place.empty() ? routine.function->signature.name : place, status);
    }
    known_[instruction.destination] = instruction.opcode == Opcode::kCallBuiltin
                                          ? program_.builtin(instruction.target).result
                                          : kAnyKind;
  }
  return absl::OkStatus();
}

absl::Status Translator::Translate(const Instruction& instruction, Routine& routine, Step& step) {
  step.opcode = instruction.opcode;
  const bool dropped = instruction.destination == kNoRegister;
  step.destination =
      routine.RegisterOffset(dropped ? routine.register_count - 1 : instruction.destination);
  if (instruction.opcode == Opcode::kCallKernel) {
    AddSlots(instruction, routine, step);
    return absl::OkStatus();
  }

  step.count = static_cast<int>(instruction.operands.size());
  step.references = routine.references.data() + routine.references.size();
  for (const Operand& operand : instruction.operands) {
    if (operand.kind == OperandKind::kRegister) {
      routine.references.push_back(
          Arguments::Reference::InFrame(routine.RegisterOffset(operand.value)));
      step.overwrites_argument |= operand.value == instruction.destination;
    } else {
      routine.references.push_back(Arguments::Reference::To(Literal(operand)));
    }
  }
  const TargetKind target = Info(instruction.opcode).target;
  if (target == TargetKind::kFunction) step.callee = &program_.routines_[instruction.target];
  if (target == TargetKind::kInstruction) step.next = &routine.steps[instruction.target];
  if (target != TargetKind::kBuiltin) return absl::OkStatus();
  const Builtin& builtin = program_.builtin(instruction.target);
  step.builtin = builtin.function;
  // One that can return anything may call a closure, or be the embedder's.
  step.is_brief = builtin.result != kAnyKind;
  return AddGuards(instruction, routine, step);
}

absl::Status Translator::AddGuards(const Instruction& instruction, Routine& routine, Step& step) {
  const Builtin& builtin = program_.builtin(instruction.target);
  const bool variadic = builtin.repeated >= 0;
  const int required = static_cast<int>(builtin.parameters.size()) - (variadic ? 1 : 0);
  const int extra = step.count - required;
  if (extra < 0 || (extra > 0 && !variadic)) {
    return Invalid("%s takes %s%d arguments, not %d", builtin.name, variadic ? "at least " : "",
                   required, step.count);
  }
  step.guards = routine.guards.data() + routine.guards.size();
  for (int i = 0; i < step.count; ++i) {
    const bool shifted = variadic && i >= builtin.repeated;
    const KindSet kinds =
        builtin.parameters[shifted ? std::max(builtin.repeated, i - extra + 1) : i];
    const Operand& operand = instruction.operands[i];
    const KindSet possible = operand.kind == OperandKind::kRegister
                                 ? known_.try_emplace(operand.value, kAnyKind).first->second
                                 : Only(Literal(operand).kind());
    if (operand.kind == OperandKind::kRegister) {
      known_[operand.value] &= i == 0 ? kinds & builtin.proves : kinds;
    }
    if ((possible & ~kinds) == 0) continue;
    routine.guards.push_back({kinds, i});
    ++step.guard_count;
  }
  step.is_plain = step.guard_count == 0 && !step.overwrites_argument;
  return absl::OkStatus();
}

void Translator::AddSlots(const Instruction& instruction, Routine& routine, Step& step) const {
  const size_t first = routine.slots.size();
  const Kernel& kernel = executable_.kernels[instruction.target];
  step.kernel = kernels_[instruction.target];
  if (program_.has_host_kernels()) {
    void* state = program_.host_kernels_[instruction.target].state.get();
    routine.slots.push_back({.constant = std::bit_cast<int64_t>(state)});
  } else if (routine.device != kHost && !kernel.is_host_func) {
    DeviceCall& call = program_.device_calls_.emplace_back(
        DeviceCall{std::exchange(step.kernel, Stream::CallKernel), &routine, &instruction});
    for (int i = 0; i < std::ssize(kernel.slots); ++i) {
      const bool is_constant = instruction.operands[i].kind == OperandKind::kConstant;
      if (is_constant && kernel.slots[i] == SlotKind::kAddress) call.weights.push_back(i + 1);
    }
    routine.slots.push_back({.constant = std::bit_cast<int64_t>(&call)});
  }
  for (size_t i = 0; i < kernel.slots.size(); ++i) {
    routine.slots.push_back(SourceOf(instruction.operands[i], kernel.slots[i], routine));
  }
  step.slots = routine.slots.data() + first;
  step.count = static_cast<int>(routine.slots.size() - first);
}

SlotSource Translator::SourceOf(const Operand& operand, SlotKind kind,
                                const Routine& routine) const {
  SlotSource source;
  if (operand.kind == OperandKind::kRegister) {
    source.base = routine.RegisterOffset(operand.value) + Value::kPayloadOffset;
  } else if (operand.kind == OperandKind::kHeapSlot) {
    source.base = HeapOffset(operand.value);
  } else if (operand.kind == OperandKind::kConstant) {
    source.constant = std::bit_cast<int64_t>(executable_.constants[operand.value].data());
  } else if (kind == SlotKind::kReal) {
    source.constant = std::bit_cast<int64_t>(static_cast<double>(operand.value));
  } else {
    source.constant = operand.value;
  }
  if (operand.offset_kind == OperandKind::kHeapSlot) source.offset = HeapOffset(operand.offset);
  if (operand.offset_kind == OperandKind::kImmediate) source.constant += operand.offset;
  return source;
}

const Value& Translator::Literal(const Operand& operand) {
  const Value*& literal = literals_[{operand.kind, operand.value}];
  if (literal != nullptr) return *literal;
  Value& value = program_.literals_.emplace_back();
  if (operand.kind == OperandKind::kImmediate) {
    value = Value::Int(operand.value);
  } else if (operand.kind == OperandKind::kConstant) {
    value = executable_.constants[operand.value].Borrowed();
  } else if (operand.kind == OperandKind::kFunction) {
    value = Value::Function(&program_.routines_[operand.value]);
  }
  literal = &value;
  return value;
}

}  // namespace limber::vm
