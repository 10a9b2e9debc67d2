// The bytecode verifier. What it asks of each opcode comes from the table in vm/format/bytecode.h.
#include "vm/format/verifier.h"

#include <iterator>
#include <set>

#include "vm/base/errors.h"

namespace limber::vm {
namespace {

using Kind = Value::Kind;

absl::Status CheckIndex(const char* what, int64_t index, size_t count) {
  if (index >= 0 && static_cast<size_t>(index) < count) return absl::OkStatus();
  return Invalid("%s %d is out of range: there are %d", what, index, count);
}

absl::Status CheckNode(const Executable& executable, int node) {
  return node == kNoNode ? absl::OkStatus() : CheckIndex("node", node, executable.nodes.size());
}

bool FitsSlot(const Value& constant, SlotKind slot) {
  if (slot == SlotKind::kAddress) return constant.is_tensor();
  if (slot == SlotKind::kReal) return constant.is(Kind::kFloat);
  return constant.is(Kind::kInt) || constant.is(Kind::kBool);
}

class FunctionVerifier {
 public:
  FunctionVerifier(const Executable& executable, const Function& function)
      : executable_(executable), function_(function) {}

  absl::Status Run() {
    LIMBER_RETURN_IF_ERROR(CheckFrame());
    written_.assign(function_.signature.most_arguments(), true);
    written_.resize(function_.register_count);
    for (const Instruction& instruction : function_.instructions) {
      const int destination = instruction.destination;
      if (destination >= 0 && destination < function_.register_count) written_[destination] = true;
    }
    for (size_t i = 0; i < function_.instructions.size(); ++i) {
      const absl::Status status = CheckInstruction(function_.instructions[i]);
      if (!status.ok()) return About(absl::StrFormat("instruction %d", i), status);
    }
    if (function_.instructions.empty() ||
        Info(function_.instructions.back().opcode).falls_through) {
      return Invalid("control runs past the last instruction");
    }
    for (const Layout& layout : function_.layouts) {
      const absl::Status status = CheckLayout(layout);
      if (!status.ok()) return About("a layout", status);
    }
    for (const Variable& variable : function_.variables) {
      const absl::Status status = CheckVariable(variable);
      if (!status.ok()) return About("variable " + variable.name, status);
    }
    return absl::OkStatus();
  }

 private:
  absl::Status CheckFrame() const {
    if (function_.register_count > kMaxFrameEntries || function_.heap.size() > kMaxFrameEntries) {
      return Invalid("%d registers and %d heap slots: the limit for each is %d",
                     function_.register_count, function_.heap.size(), kMaxFrameEntries);
    }
    const auto parameters = static_cast<int64_t>(function_.signature.most_arguments());
    if (function_.register_count < parameters) {
      return Invalid("%d registers cannot hold %d parameters", function_.register_count,
                     parameters);
    }
    return absl::OkStatus();
  }

  absl::Status CheckInstruction(const Instruction& instruction) const {
    LIMBER_RETURN_IF_ERROR(
        CheckIndex("opcode", static_cast<int>(instruction.opcode), std::size(kOpcodes)));
    LIMBER_RETURN_IF_ERROR(CheckNode(executable_, instruction.node));
    const OpcodeInfo& info = Info(instruction.opcode);
    if (instruction.destination != kNoRegister) {
      if (!info.writes_destination) return Invalid("%s takes no destination", info.mnemonic);
      LIMBER_RETURN_IF_ERROR(CheckIndex("register", instruction.destination, written_.size()));
    }
    LIMBER_ASSIGN_OR_RETURN(const int64_t expected, CheckTarget(instruction));
    if (expected != kAnyCount && expected != std::ssize(instruction.operands)) {
      return Invalid("%s takes %d operands here, not %d", info.mnemonic, expected,
                     instruction.operands.size());
    }
    for (size_t i = 0; i < instruction.operands.size(); ++i) {
      const absl::Status status = CheckOperand(instruction, i);
      if (!status.ok()) return About(absl::StrFormat("operand %d", i), status);
    }
    return absl::OkStatus();
  }

  // Returns how many operands the instruction must have.
  absl::StatusOr<int64_t> CheckTarget(const Instruction& instruction) const {
    const OpcodeInfo& info = Info(instruction.opcode);
    const int target = instruction.target;
    switch (info.target) {
      case TargetKind::kKernel:
        LIMBER_RETURN_IF_ERROR(CheckIndex("kernel", target, executable_.kernels.size()));
        return std::ssize(executable_.kernels[target].slots);
      case TargetKind::kFunction:
        LIMBER_RETURN_IF_ERROR(CheckIndex("function", target, executable_.functions.size()));
        return std::ssize(executable_.functions[target].signature.parameters);
      case TargetKind::kBuiltin:
        LIMBER_RETURN_IF_ERROR(CheckIndex("builtin", target, executable_.builtins.size()));
        break;
      case TargetKind::kInstruction:
        LIMBER_RETURN_IF_ERROR(CheckIndex("jump target", target, function_.instructions.size()));
        break;
      case TargetKind::kNone:
        break;
    }
    return info.operand_count;
  }

  absl::Status CheckOperand(const Instruction& instruction, size_t index) const {
    const Operand& operand = instruction.operands[index];
    LIMBER_RETURN_IF_ERROR(CheckRanges(operand));
    if (operand.kind == OperandKind::kRegister && !written_[operand.value]) {
      return Invalid("register %d is read but never written", operand.value);
    }
    if (instruction.opcode == Opcode::kCallKernel) {
      return CheckSlot(operand, executable_.kernels[instruction.target].slots[index]);
    }
    if (operand.kind == OperandKind::kHeapSlot || operand.offset_kind != OperandKind::kNone) {
      return Invalid("only kernels take heap slots and offsets");
    }
    return absl::OkStatus();
  }

  absl::Status CheckSlot(const Operand& operand, SlotKind slot) const {
    const bool fits = operand.kind == OperandKind::kRegister ||
                      (operand.kind == OperandKind::kImmediate && slot != SlotKind::kAddress) ||
                      (operand.kind == OperandKind::kHeapSlot && slot != SlotKind::kAddress) ||
                      (operand.kind == OperandKind::kConstant &&
                       FitsSlot(executable_.constants[operand.value], slot));
    if (!fits) return Invalid("it does not fit the kernel's slot");
    if (operand.offset_kind != OperandKind::kNone && slot != SlotKind::kAddress) {
      return Invalid("only an address takes an offset");
    }
    if (operand.offset_kind == OperandKind::kImmediate &&
        (operand.offset < 0 ||
         (operand.kind == OperandKind::kConstant &&
          operand.offset > executable_.constants[operand.value].byte_size()))) {
      return Invalid("offset %d is outside its memory", operand.offset);
    }
    return absl::OkStatus();
  }

  absl::Status CheckLayout(const Layout& layout) const {
    if (layout.dimensions.size() > kMaxRank) return Invalid("its rank is above the limit");
    for (const Operand& size : layout.dimensions) LIMBER_RETURN_IF_ERROR(CheckRanges(size));
    return absl::OkStatus();
  }

  absl::Status CheckVariable(const Variable& variable) const {
    if (variable.absorbed_by != kNever) {
      LIMBER_RETURN_IF_ERROR(
          CheckIndex("instruction", variable.absorbed_by, function_.instructions.size()));
    }
    return CheckRanges(variable.place);
  }

  absl::Status CheckRanges(const Operand& operand) const {
    if (operand.layout != kNoLayout) {
      LIMBER_RETURN_IF_ERROR(CheckIndex("layout", operand.layout, function_.layouts.size()));
    }
    if (operand.offset_kind == OperandKind::kHeapSlot) {
      LIMBER_RETURN_IF_ERROR(CheckIndex("heap slot", operand.offset, function_.heap.size()));
    } else if (operand.offset_kind > OperandKind::kNone &&
               operand.offset_kind != OperandKind::kImmediate) {
      return Invalid("an offset must be an immediate or a heap slot");
    }
    switch (operand.kind) {
      case OperandKind::kNone:
      case OperandKind::kImmediate:
        return absl::OkStatus();
      case OperandKind::kRegister:
        return CheckIndex("register", operand.value, written_.size());
      case OperandKind::kConstant:
        return CheckIndex("constant", operand.value, executable_.constants.size());
      case OperandKind::kFunction:
        return CheckIndex("function", operand.value, executable_.functions.size());
      case OperandKind::kHeapSlot:
        return CheckIndex("heap slot", operand.value, function_.heap.size());
    }
    return Invalid("operand kind %d is unknown", static_cast<int>(operand.kind));
  }

  const Executable& executable_;
  const Function& function_;
  std::vector<bool> written_;
};

absl::Status CheckToolTables(const Executable& executable) {
  for (const WeightName& weight : executable.weights) {
    LIMBER_RETURN_IF_ERROR(CheckIndex("constant", weight.constant, executable.constants.size()));
  }
  for (const Check& check : executable.checks)
    LIMBER_RETURN_IF_ERROR(CheckNode(executable, check.node));
  for (const DeviceEntry& entry : executable.device_code.entries) {
    if (entry.threads < 1 || entry.slots.size() < kEntryHeaderSlots) {
      return Invalid("the device entry %s has too few threads or slots", entry.name);
    }
  }
  for (const Kernel& kernel : executable.kernels) {
    for (const int slot : kernel.outputs)
      LIMBER_RETURN_IF_ERROR(CheckIndex("slot", slot, kernel.slots.size()));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Verify(const Executable& executable) {
  if (const absl::Status status = CheckToolTables(executable); !status.ok()) {
    return About("invalid debug information", status);
  }
  for (const Value& constant : executable.constants) {
    if (constant.kind() > Kind::kTensor) {
      return Invalid("invalid bytecode: a %s cannot be a constant", Name(constant.kind()));
    }
  }
  std::set<std::string_view> names;
  for (const Function& function : executable.functions) {
    const std::string& name = function.signature.name;
    const absl::Status status = names.insert(name).second
                                    ? FunctionVerifier(executable, function).Run()
                                    : Invalid("it is defined twice");
    if (!status.ok()) return About("invalid bytecode in function " + name, status);
  }
  return absl::OkStatus();
}

}  // namespace limber::vm
