// A name comes into scope once its line has run and its value has been computed. A planned tensor
// expires when the next one is placed at its offset: the plan's bins do not otherwise overlap.

#include "compiler/codegen/bytecode/variable_table.h"

#include <algorithm>
#include <iterator>

#include "compiler/ir/arith/printer.h"
#include "compiler/ir/graph/describe.h"
#include "vm/format/builtin_names.h"

namespace limber::compiler {
namespace {

bool IsBuiltin(const Binding& binding, std::string_view name) {
  return binding.Is("call_packed") && binding.arguments[0].text() == name;
}

// For each line, the index after the last instruction of that line or an earlier one.
std::map<int, int> LineEnds(const std::vector<vm::Instruction>& instructions, int begin) {
  std::map<int, int> ends = {{0, begin}};
  for (int i = begin; i < std::ssize(instructions); ++i) {
    if (const int line = instructions[i].location.line; line > 0) ends[line] = i + 1;
  }
  int latest = begin;
  for (auto& [line, end] : ends) end = latest = std::max(latest, end);
  return ends;
}

}  // namespace

VariableTable::State VariableTable::StateOf(const Atom& value) const {
  const auto found = states_.find(value);
  return found != states_.end() ? found->second : State();
}

VariableTable::Memory* VariableTable::Allocate(const Atom& storage, const Atom& offset, int first) {
  const auto slot = slot_expressions_.find(offset);
  const std::optional<Exprs>& value = offset.type().dimensions;
  const std::string place = slot != slot_expressions_.end() ? slot->second
                            : value && !value->empty()      ? ToString(value->front())
                                                            : offset.text();
  Memory*& occupant = occupants_[storage][place];
  if (occupant != nullptr) occupant->reused = first;
  return occupant = &memories_.emplace_back();
}

void VariableTable::Follow(const Binding& binding, int first) {
  const bool is_address = binding.Is("vm.address");
  const Atoms& operands =
      binding.Is("call_packed") ? binding.arguments[1].fields() : binding.arguments;
  State state = {.ready = size()};
  if (binding.Is("vm.heap_slot")) {
    slot_expressions_.emplace(binding.variable, output_.heap.at(operands[0].integer()).expression);
  } else if ((is_address && !operands[0].type().IsTensor()) ||
             (IsBuiltin(binding, builtin_name::kAllocTensor) && operands.size() > 1)) {
    state.memory = Allocate(operands[0], operands[1], first);
  } else if (binding.Is("alias") || binding.Is("match_cast")) {
    state = StateOf(operands[0]);
  } else if (is_address || (IsBuiltin(binding, builtin_name::kReshape) && !operands.empty())) {
    state.memory = StateOf(operands[0]).memory;
  } else if (size() > first) {
    VisitLeaves(Atom::Tuple(operands), [&](const Atom& leaf) {
      Memory* memory = StateOf(leaf).memory;
      if (memory != nullptr) memory->written = std::min(memory->written, size() - 1);
    });
  }
  states_.emplace(binding.variable, state);
}

void VariableTable::AddBlock(const Block& block, int begin, const Binding* tail,
                             absl::FunctionRef<vm::Operand(const Atom&)> place_of) {
  const std::map<int, int> line_ends = LineEnds(output_.instructions, begin);
  for (const SourceName& name : block.names) {
    if (tail != nullptr && name.value == tail->variable) continue;
    // Only a script runs its lines in order.
    const int line = name.location.file.empty() ? name.location.line : 0;
    const bool is_parameter =
        line == output_.location.line && name.location.column == output_.location.column;
    const vm::Variable variable = {
        .name = name.name,
        .location = RuntimeLocation(name.location, source_name_),
        .place = name.is_absorbed ? vm::Operand::None() : place_of(name.value),
        .scope_begin = is_parameter ? begin : std::prev(line_ends.upper_bound(line))->second,
        .scope_end = size()};
    entries_.emplace(line, Entry{variable, StateOf(name.value), name.is_absorbed});
  }
}

void VariableTable::Finish() {
  for (auto& [line, entry] : entries_) {
    auto& [variable, state, is_absorbed] = entry;
    const Memory* memory = state.memory;
    if (is_absorbed) {
      if (memory != nullptr) variable.absorbed_by = memory->written;
    } else if (memory != nullptr && memory->written == vm::kNever) {
      variable.place = vm::Operand::None();
    } else {
      const int filled = memory != nullptr ? memory->written + 1 : 0;
      variable.scope_begin = std::max({variable.scope_begin, state.ready, filled});
      if (memory != nullptr) variable.expires = memory->reused;
      const bool is_result = memory != nullptr && state.ready <= memory->written;
      if (is_result && output_.instructions[memory->written].location.operation.empty())
        variable.absorbed_by = memory->written;
    }
    output_.variables.push_back(std::move(variable));
  }
}

}  // namespace limber::compiler
