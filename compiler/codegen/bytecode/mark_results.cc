// Follows each result back from its return, through tuples and views, to its storage. The search
// stops at a branch, since what is allocated before one may turn out not to be the result.

#include "compiler/codegen/bytecode/mark_results.h"

#include <map>
#include <optional>
#include <set>

#include "vm/format/builtin_names.h"

namespace limber::compiler {
namespace {

using vm::Instruction;
using vm::Opcode;
using vm::Operand;

constexpr size_t kStorageArguments = 4;

// A part of the result, and the number of its first tensor.
struct Part {
  const ValueType* type;
  int64_t first;
};

// None unless the type is made of tensors alone.
std::optional<int64_t> CountTensors(const ValueType& type) {
  if (type.kind == ValueType::Kind::kTensor) return 1;
  if (type.kind != ValueType::Kind::kTuple) return std::nullopt;
  int64_t total = 0;
  for (const ValueType& item : type.items) {
    const std::optional<int64_t> count = CountTensors(item);
    if (!count) return std::nullopt;
    total += *count;
  }
  return total;
}

class Tracer {
 public:
  explicit Tracer(const std::vector<std::string>& builtins) : builtins_(builtins) {}

  void Start(const Operand& result, const ValueType& type) {
    parts_.clear();
    Want(result, {&type, 0});
  }
  void Stop() { parts_.clear(); }

  // Call on each instruction, from the last.
  void Visit(Instruction& instruction) {
    if (instruction.opcode == Opcode::kCallKernel) return;
    const auto part = parts_.find(instruction.destination);
    if (part != parts_.end() && !shared_.contains(instruction.destination) &&
        instruction.opcode == Opcode::kCallBuiltin && Follow(instruction, part->second)) {
      return;
    }
    for (const Operand& operand : instruction.operands) {
      if (operand.kind == vm::OperandKind::kRegister) shared_.insert(operand.value);
    }
  }

 private:
  void Want(const Operand& operand, const Part& part) {
    if (operand.kind == vm::OperandKind::kRegister) parts_.emplace(operand.value, part);
  }

  // Returns whether the builtin is one that only hands its arguments on to `part`.
  bool Follow(Instruction& call, Part part) {
    const std::string& name = builtins_[call.target];
    std::vector<Operand>& operands = call.operands;
    if (name == builtin_name::kMakeTuple && operands.size() == part.type->items.size()) {
      for (size_t i = 0; i < operands.size(); ++i) {
        Want(operands[i], {&part.type->items[i], part.first});
        part.first += *CountTensors(part.type->items[i]);
      }
    } else if ((name == builtin_name::kAllocTensor || name == builtin_name::kReshape) &&
               !operands.empty()) {
      Want(operands[0], part);
    } else if (name == builtin_name::kAllocStorage && operands.size() == kStorageArguments) {
      operands.push_back(Operand::Immediate(part.first));
    } else {
      return false;
    }
    return true;
  }

  const std::vector<std::string>& builtins_;
  std::map<int64_t, Part> parts_;  // By register.
  std::set<int64_t> shared_;       // Registers that other code sees, which might keep them.
};

}  // namespace

void MarkResults(vm::Function& function, const std::vector<std::string>& builtins) {
  if (!CountTensors(function.signature.result)) return;
  Tracer tracer(builtins);
  for (size_t i = function.instructions.size(); i-- > 0;) {
    Instruction& instruction = function.instructions[i];
    if (instruction.opcode == Opcode::kReturn) {
      tracer.Start(instruction.operands[0], function.signature.result);
      continue;
    }
    const vm::OpcodeInfo& info = Info(instruction.opcode);
    if (!info.falls_through || info.target == vm::TargetKind::kInstruction) tracer.Stop();
    tracer.Visit(instruction);
  }
}

}  // namespace limber::compiler
