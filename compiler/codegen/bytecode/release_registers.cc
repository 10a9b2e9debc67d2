// As jumps only go forward, a register is dead on every path after its last reader in the listing.

#include "compiler/codegen/bytecode/release_registers.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

namespace limber::compiler {

using vm::Instruction;
using vm::Opcode;

namespace {

// `moved_to` has each instruction's new index, and `released` the one that clears each register.
void UpdateVariables(vm::Function& function, const std::vector<int>& moved_to,
                     const std::map<int64_t, int>& released) {
  const auto move = [&](int& index) {
    if (index != vm::kNever) index = moved_to[index];
  };
  for (vm::Variable& variable : function.variables) {
    // A scope begins as soon as the instruction before it has run.
    if (variable.scope_begin > 0) variable.scope_begin = moved_to[variable.scope_begin - 1] + 1;
    move(variable.scope_end);
    move(variable.expires);
    move(variable.absorbed_by);
    const auto found = released.find(variable.place.value);
    if (variable.place.kind == vm::OperandKind::kRegister && found != released.end()) {
      variable.expires = std::min(variable.expires, found->second + 1);
    }
  }
}

}  // namespace

void ReleaseRegisters(vm::Function& function, const std::set<int>& owners) {
  std::vector<Instruction>& old = function.instructions;
  std::vector<std::vector<int>> dying(old.size());
  std::set<int> unread = owners;
  bool allocates_later = false;
  for (size_t i = old.size(); i-- > 0;) {
    const Opcode opcode = old[i].opcode;
    if (opcode == Opcode::kReturn || opcode == Opcode::kTailCall) allocates_later = false;
    // An `else` may allocate even if the branch before it does not.
    if (opcode == Opcode::kBranch || opcode == Opcode::kJump) allocates_later = true;
    const bool continues = opcode != Opcode::kBranch && allocates_later;
    for (const vm::Operand& operand : old[i].operands) {
      const auto index = static_cast<int>(operand.value);
      if (operand.kind == vm::OperandKind::kRegister && unread.erase(index) > 0 && continues) {
        dying[i].push_back(index);
      }
    }
    allocates_later |= opcode == Opcode::kCallFunction ||
                       (opcode == Opcode::kCallBuiltin && owners.contains(old[i].destination));
  }

  std::vector<Instruction> instructions;
  std::vector<int> moved_to;
  std::map<int64_t, int> released;
  for (size_t i = 0; i < old.size(); ++i) {
    moved_to.push_back(static_cast<int>(instructions.size()));
    const vm::Location location = old[i].location;
    const int node = old[i].node;
    instructions.push_back(std::move(old[i]));
    for (const int index : dying[i]) {
      released.emplace(index, instructions.size());
      instructions.push_back({Opcode::kMove, index, 0, {vm::Operand::None()}, location, node});
    }
  }
  for (Instruction& instruction : instructions) {
    if (Info(instruction.opcode).target == vm::TargetKind::kInstruction) {
      instruction.target = moved_to[instruction.target];
    }
  }
  moved_to.push_back(static_cast<int>(instructions.size()));
  UpdateVariables(function, moved_to, released);
  old = std::move(instructions);
}

}  // namespace limber::compiler
