// Reads and changes a frame's values through the function's table of variables.
#include "vm/debug/scope.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "limber/suggestions.h"
#include "vm/base/errors.h"
#include "vm/run/nodes.h"
#include "vm/run/operands.h"

namespace limber::vm {
namespace {

// The 3 of "%3", if it is below `count`.
std::optional<int> NumberAfter(char prefix, const std::string& name, size_t count) {
  int number = 0;
  const bool is_number = name.starts_with(prefix) && absl::SimpleAtoi(name.substr(1), &number);
  return is_number && number >= 0 && number < count ? std::optional(number) : std::nullopt;
}

std::string At(const Location& location) {
  const std::string line = LineText(location);
  return line.empty() ? "" : " at " + line;
}

}  // namespace

bool IsPartOf(const Value& tensor, const Value& whole) {
  const uintptr_t offset =
      std::bit_cast<uintptr_t>(tensor.data()) - std::bit_cast<uintptr_t>(whole.data());
  if (whole.is_tensor()) return offset < whole.byte_size();
  return std::ranges::any_of(whole.items(),
                             [&](const Value& item) { return IsPartOf(tensor, item); });
}

bool Scope::IsInScope(const Variable& variable) const {
  return frame_ != nullptr && variable.scope_begin <= frame_->position() &&
         frame_->position() < variable.scope_end;
}

absl::StatusOr<Operand> Scope::PlaceOf(const Variable& variable) const {
  if (variable.place.kind == OperandKind::kNone && variable.absorbed_by != kNever) {
    const Instruction& call = function_.instructions[variable.absorbed_by];
    return Invalid("%s is never stored: it was fused into kernel %s%s", variable.name,
                   std::string(CalleeOf(executable_, call).name), At(call.location));
  }
  if (variable.place.kind == OperandKind::kNone) {
    return Invalid("%s is never stored: it is unused, or was worked out when compiling",
                   variable.name);
  }
  if (frame_ != nullptr && frame_->position() >= variable.expires) {
    return Invalid("%s is gone: its memory was given up after its last use", variable.name);
  }
  return variable.place;
}

absl::StatusOr<Operand> Scope::FindVariable(const std::string& name) const {
  const Variable* current = nullptr;
  const Variable* coming = nullptr;
  bool exists = false;
  for (const Variable& variable : function_.variables) {
    if (variable.name != name) continue;
    exists = true;
    if (IsInScope(variable)) current = &variable;
    const bool is_ahead = frame_ == nullptr || variable.scope_begin > frame_->position();
    if (is_ahead && (coming == nullptr || variable.scope_begin < coming->scope_begin))
      coming = &variable;
  }
  if (!exists) return absl::NotFoundError("");
  if (current != nullptr) return PlaceOf(*current);
  if (coming == nullptr) return Invalid("%s is local to another branch", name);
  if (frame_ == nullptr) return coming->place;
  return Invalid("%s has no value yet: it gets one%s", name, At(coming->location));
}

absl::StatusOr<Operand> Scope::Find(const std::string& name) const {
  if (absl::StatusOr<Operand> place = FindVariable(name); !absl::IsNotFound(place.status()))
    return place;
  const auto slot = std::ranges::find(function_.heap, name, &HeapSlot::expression);
  if (slot != function_.heap.end()) return Operand::HeapSlot(slot - function_.heap.begin());
  const auto weight = std::ranges::find(executable_.weights, name, &WeightName::name);
  if (weight != executable_.weights.end()) return Operand::Constant(weight->constant);
  if (const auto index = NumberAfter('%', name, function_.register_count))
    return Operand::Register(*index);
  if (const auto index = NumberAfter('h', name, function_.heap.size()))
    return Operand::HeapSlot(*index);
  if (const auto index = NumberAfter('c', name, executable_.constants.size()))
    return Operand::Constant(*index);
  return absl::NotFoundError(absl::StrFormat("%s has no '%s'%s", function_.signature.name, name,
                                             Suggestion(name, Names())));
}

absl::StatusOr<Value> Scope::Read(const std::string& name, const Operand& place) const {
  if (place == Operand::Constant(place.value)) return executable_.constants[place.value].Borrowed();
  if (frame_ == nullptr) return Invalid("%s has no value, as the program is not running", name);
  if (place.kind == OperandKind::kHeapSlot && frame_->heap()[place.value] == kUnbound) {
    return Invalid("%s is not bound yet", name);
  }
  return ReadOperand(*frame_, place);
}

absl::StatusOr<Value> Scope::operator()(const std::string& name) const {
  LIMBER_ASSIGN_OR_RETURN(const Operand place, Find(name));
  return Read(name, place);
}

absl::Status Scope::CheckNames(const Expression& expression) const {
  for (const std::string& name : NamesIn(expression)) {
    if (absl::Status status = Find(name).status(); absl::IsNotFound(status)) return status;
  }
  return absl::OkStatus();
}

std::vector<std::string> Scope::Names() const {
  std::set<std::string> names;
  for (const Variable& variable : function_.variables) names.insert(variable.name);
  for (const WeightName& weight : executable_.weights) names.insert(weight.name);
  for (const HeapSlot& slot : function_.heap) {
    if (!slot.bound_by.empty()) names.insert(slot.expression);
  }
  return {names.begin(), names.end()};
}

absl::Status Scope::AssignScalar(const std::string& name, const Value& value) const {
  LIMBER_ASSIGN_OR_RETURN(const Operand place, Find(name));
  LIMBER_ASSIGN_OR_RETURN(const Value old, Read(name, place));
  if (!old.is(Value::Kind::kBool) && !old.is(Value::Kind::kInt) && !old.is(Value::Kind::kFloat)) {
    return Invalid("only numbers and the elements of tensors can be set, not %s", Describe(old));
  }
  // A scalar that meets the heap has a symbol there, and sizes may have been proved from it.
  const auto ties_to_symbol = [&](int index) {
    const Instruction& instruction = function_.instructions[index];
    const bool uses_heap = std::ranges::any_of(instruction.operands, [&](const Operand& operand) {
      return operand.kind == OperandKind::kRegister && !function_.heap.empty() &&
             ReadOperand(*frame_, operand).data() == frame_->heap();
    });
    return uses_heap && (instruction.destination == place.value ||
                         std::ranges::count(instruction.operands, place) > 0);
  };
  bool is_symbol = place.kind != OperandKind::kRegister;
  for (int i = 0; i < frame_->position() && !is_symbol; ++i) is_symbol = ties_to_symbol(i);
  if (is_symbol) {
    return Invalid(
        "%s cannot be set, as sizes and checks may already rest on it; a parameter can be, at "
        "instruction 0",
        name);
  }
  const auto reads_it = [&](const Instruction& later) {
    return std::ranges::count(later.operands, place) > 0;
  };
  if (std::none_of(function_.instructions.begin() + frame_->position(),
                   function_.instructions.end(), reads_it)) {
    return Invalid(
        "setting %s would change nothing: it is not read again, or its value is compiled in", name);
  }
  LIMBER_ASSIGN_OR_RETURN(const Value cell, Value::NewTensor(old.dtype(), {}));
  LIMBER_RETURN_IF_ERROR(Selection(cell).Write(value));
  frame_->registers()[place.value] = ElementAt(cell, 0);
  return absl::OkStatus();
}

absl::Status Scope::Assign(const Expression& target, const Value& value) const {
  LIMBER_ASSIGN_OR_RETURN(const Value old, Evaluate(target, *this));
  if (target.kind == Expression::Kind::kName && !old.is_tensor())
    return AssignScalar(target.text, value);
  LIMBER_ASSIGN_OR_RETURN(Selection selection, Select(target, *this));
  const Value& tensor = selection.tensor();
  const DeviceModule* device =
      frame_ != nullptr ? frame_->routine->program().device_module() : nullptr;
  if ((device != nullptr && device->Twin(tensor)) ||
      std::ranges::any_of(executable_.constants,
                          [&](const Value& constant) { return IsPartOf(tensor, constant); })) {
    return Invalid(
        "a weight cannot be set, as a module never changes; set what is computed from it");
  }
  if (!function_.heap.empty() && tensor.data() == frame_->heap()) {
    return Invalid("the shape heap cannot be set, as sizes and checks rest on it");
  }
  return selection.Write(value);
}

std::vector<NamedValue> Scope::Variables() const {
  std::vector<NamedValue> listed;
  std::map<std::string, size_t> positions;
  for (const Variable& variable : function_.variables) {
    if (!IsInScope(variable)) continue;
    const size_t position = positions.try_emplace(variable.name, listed.size()).first->second;
    listed.resize(positions.size());
    const absl::StatusOr<Operand> place = PlaceOf(variable);
    listed[position] = {variable.name, place.ok() ? Read(variable.name, *place) : place.status()};
  }
  return listed;
}

std::vector<NamedValue> Scope::Registers() const {
  std::vector<NamedValue> listed;
  for (int i = 0; frame_ != nullptr && i < function_.register_count; ++i) {
    listed.push_back({absl::StrCat("%", i), frame_->registers()[i]});
  }
  for (const Variable& variable : function_.variables) {
    if (IsInScope(variable) && variable.place == Operand::Register(variable.place.value)) {
      listed[variable.place.value].note = variable.name;
    }
  }
  return listed;
}

std::vector<NamedValue> Scope::Shapes() const {
  std::vector<NamedValue> listed;
  for (const HeapSlot& slot : function_.heap) {
    listed.push_back({slot.expression, Read(slot.expression, Operand::HeapSlot(std::ssize(listed))),
                      slot.bound_by});
  }
  return listed;
}

const Variable* Scope::VariableHolding(const Value& tensor) const {
  const Variable* found = nullptr;
  for (const Variable& variable : function_.variables) {
    if (!IsInScope(variable) || frame_->position() > variable.expires) continue;
    const Value value = ReadOperand(*frame_, variable.place);
    if (value.is_tensor() && value.data() == tensor.data() && value.shape() == tensor.shape())
      found = &variable;
  }
  return found;
}

}  // namespace limber::vm
