// There are three shortcuts. Brackets mark what may be left out:
//
//   take the heap   alloc_shape_heap, as a function's first instruction
//   match           check_tensor_info match_shape
//   allocate        [make_shape] alloc_storage [[make_shape] alloc_tensor]
//
// All that their instructions say must be known at load, and be valid.
#include "vm/run/shortcuts.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

namespace limber::vm {
namespace {

using Size = Shortcut::Size;
using Shape = std::vector<Size>;

class ShortcutFinder {
 public:
  explicit ShortcutFinder(const Routine& routine)
      : routine_(routine),
        code_(routine.function->instructions),
        reads_(routine.register_count),
        writes_(routine.register_count),
        is_jumped_to_(code_.size()) {
    for (const Instruction& instruction : code_) {
      if (instruction.destination != kNoRegister) ++writes_[instruction.destination];
      if (Info(instruction.opcode).target == TargetKind::kInstruction)
        is_jumped_to_[instruction.target] = true;
      for (const Operand& operand : instruction.operands) {
        if (operand.kind == OperandKind::kRegister) ++reads_[operand.value];
      }
    }
    const int heap = code_[0].destination;
    if (Take(Idiom::Kind::kShapeHeap) && !is_jumped_to_[0] && heap != kNoRegister &&
        writes_[heap] == 1 && Integer(0) == routine.heap_size) {
      heap_ = Operand::Register(heap);
    }
  }

  std::optional<Shortcut> At(int first) {
    if (first == 0 && heap_)
      return Shortcut{.kind = Shortcut::Kind::kTakeHeap, .subject = Offset(*heap_)};
    next_ = first_ = first;
    return Take(Idiom::Kind::kCheckTensor) ? Match() : Allocate();
  }

 private:
  // Moves on to the next instruction, if that calls this idiom and nothing jumps to it.
  bool Take(Idiom::Kind kind) {
    const Instruction& call = code_[next_];
    if (call.opcode != Opcode::kCallBuiltin || (next_ > first_ && is_jumped_to_[next_]))
      return false;
    const Builtin& builtin = routine_.program().builtin(call.target);
    if (builtin.idiom.kind != kind || builtin.idiom.function != builtin.function) return false;
    ++next_;
    return true;
  }

  // These describe the instruction that was taken last.
  const Instruction& call() const { return code_[next_ - 1]; }
  int count() const { return static_cast<int>(call().operands.size()); }

  const Value* Constant(int index, Value::Kind kind) const {
    if (index >= count() || call().operands[index].kind != OperandKind::kConstant) return nullptr;
    const Value& value = routine_.program().executable().constants[call().operands[index].value];
    return value.is(kind) ? &value : nullptr;
  }

  std::optional<int64_t> Integer(int index) const {
    if (index >= count() || call().operands[index].kind != OperandKind::kImmediate)
      return std::nullopt;
    return call().operands[index].value;
  }

  std::string_view Text(int index) const {
    const Value* text = Constant(index, Value::Kind::kString);
    return text != nullptr ? text->string() : "";
  }

  bool IsSilentCheck() const {
    return call().destination == kNoRegister &&
           Constant(count() - 1, Value::Kind::kString) != nullptr;
  }

  // The word of the slot that operand `index` numbers, if operand `heap` is the frame's heap.
  std::optional<uint32_t> Slot(int heap, int index) const {
    const int64_t slot = Integer(index).value_or(-1);
    if (call().operands[heap] != heap_ || slot < 0 || slot >= routine_.heap_size)
      return std::nullopt;
    return HeapOffset(slot);
  }

  // The register that it writes, if nothing else does, and one instruction reads it.
  std::optional<Operand> Temporary() const {
    const int index = call().destination;
    if (index == kNoRegister || reads_[index] != 1 || writes_[index] != 1) return std::nullopt;
    return Operand::Register(index);
  }

  uint32_t Offset(const Operand& in_register) const {
    return routine_.RegisterOffset(in_register.value);
  }

  bool HasHeapOrNone(int index) const {
    return call().operands[index] == heap_ || call().operands[index] == Operand::None();
  }

  Shortcut Finish(Shortcut shortcut, const Shape& shape) const {
    shortcut.length = next_ - first_;
    shortcut.rank = static_cast<int>(shape.size());
    std::ranges::copy(shape, shortcut.shape);
    return shortcut;
  }

  // (tensor, heap, rank, (code, number)..., subject)
  std::optional<Shape> Pattern(int rank) const {
    if (!IsSilentCheck() || !HasHeapOrNone(1) || Integer(2) != rank || count() != 4 + 2 * rank)
      return std::nullopt;
    const uint32_t scratch = routine_.slots_offset;
    Shape shape;
    for (int at = 3; at < count() - 1; at += 2) {
      const auto code = MatchCode{Integer(at).value_or(-1)};
      const std::optional<uint32_t> slot = Slot(1, at + 1);
      if (!Integer(at + 1)) return std::nullopt;
      if (code == MatchCode::kEqualsImmediate) {
        shape.push_back({kZeroWord, scratch, *Integer(at + 1)});
      } else if (code == MatchCode::kIgnore) {
        shape.push_back({scratch, scratch});
      } else if (slot && (code == MatchCode::kStore || code == MatchCode::kEqualsSlot)) {
        shape.push_back({*slot, code == MatchCode::kStore ? *slot : scratch});
      } else {
        return std::nullopt;
      }
    }
    return shape;
  }

  // (value, rank, dtype, subject)
  std::optional<Shortcut> Match() {
    const Operand tensor = call().operands[0];
    const int64_t rank = Integer(1).value_or(-1);
    const Value* dtype = Constant(2, Value::Kind::kDType);
    if (tensor.kind != OperandKind::kRegister || rank < 0 || rank > kMaxRank || dtype == nullptr ||
        count() != 4 || !IsSilentCheck())
      return std::nullopt;
    if (!Take(Idiom::Kind::kMatchShape) || call().operands[0] != tensor) return std::nullopt;
    const std::optional<Shape> shape = Pattern(static_cast<int>(rank));
    if (!shape) return std::nullopt;
    return Finish(
        {.kind = Shortcut::Kind::kMatch, .dtype = dtype->dtype(), .subject = Offset(tensor)},
        *shape);
  }

  // (heap, rank, (code, number)...)
  std::optional<Shape> MadeShape() const {
    const int64_t rank = Integer(1).value_or(-1);
    if (!HasHeapOrNone(0) || rank < 0 || rank > kMaxRank || count() != 2 + 2 * rank)
      return std::nullopt;
    Shape shape;
    for (int at = 2; at < count(); at += 2) {
      const auto code = MakeCode{Integer(at).value_or(-1)};
      if (code == MakeCode::kImmediate && Integer(at + 1)) {
        shape.push_back({.constant = *Integer(at + 1)});
      } else if (code == MakeCode::kSlot && Slot(0, at + 1)) {
        shape.push_back({.word = *Slot(0, at + 1)});
      } else {
        return std::nullopt;
      }
    }
    return shape;
  }

  // Takes a call whose operand `index` is a shape: a constant, or one that is made just before.
  std::optional<Shape> TakeWithShape(Idiom::Kind kind, int index) {
    if (Take(Idiom::Kind::kMakeShape)) {
      const std::optional<Operand> made = Temporary();
      const std::optional<Shape> shape = MadeShape();
      return Take(kind) && call().operands[index] == made ? shape : std::nullopt;
    }
    const Value* constant = Take(kind) ? Constant(index, Value::Kind::kShape) : nullptr;
    if (constant == nullptr) return std::nullopt;
    Shape shape;
    for (const int64_t size : constant->shape()) shape.push_back({.constant = size});
    return shape;
  }

  // (shape, device, dtype, scope, [result]), and then (storage, offset, shape, dtype).
  std::optional<Shortcut> Allocate() {
    const std::optional<Shape> bytes = TakeWithShape(Idiom::Kind::kAllocStorage, 0);
    if (!bytes || bytes->size() != 1 || call().destination == kNoRegister) return std::nullopt;
    const Value* unit = Constant(2, Value::Kind::kDType);
    const std::optional<int64_t> result = count() == 4 ? -1 : Integer(4);
    if (routine_.device != kHost || Integer(1) != 0 || unit == nullptr ||
        unit->dtype() != DType::kUInt8 || (Text(3) != "frame" && Text(3) != "global") || !result ||
        count() > 5)
      return std::nullopt;
    Shortcut shortcut = Finish({.kind = Shortcut::Kind::kAllocate,
                                .is_in_frame = Text(3) == "frame",
                                .subject = routine_.RegisterOffset(call().destination),
                                .storage_step = next_ - 1 - first_,
                                .result = *result,
                                .bytes = bytes->front()},
                               {});
    const std::optional<Operand> storage = Temporary();
    const std::optional<Shape> shape = TakeWithShape(Idiom::Kind::kAllocTensor, 2);
    const Value* dtype = Constant(3, Value::Kind::kDType);
    if (!shape || call().operands[0] != storage || Integer(1) != 0 || dtype == nullptr ||
        count() != 4 || call().destination == kNoRegister)
      return shortcut;
    shortcut.is_tensor = true;
    shortcut.dtype = dtype->dtype();
    shortcut.subject = routine_.RegisterOffset(call().destination);
    return Finish(shortcut, *shape);
  }

  const Routine& routine_;
  const std::vector<Instruction>& code_;
  std::vector<int> reads_;  // By register, like the next.
  std::vector<int> writes_;
  std::vector<bool> is_jumped_to_;
  std::optional<Operand> heap_;  // The register that holds the frame's heap throughout.
  int first_ = 0;
  int next_ = 0;
};

}  // namespace

void AddShortcuts(Routine& routine) {
  ShortcutFinder finder(routine);
  for (int first = 0; first < std::ssize(routine.steps);) {
    const std::optional<Shortcut> found = finder.At(first);
    Step& step = routine.steps[first];
    first += found ? found->length : 1;
    if (!found) continue;
    step.shortcut = &routine.shortcuts.emplace_back(*found);
    step.after_shortcut = &routine.steps[first];
  }
}

}  // namespace limber::vm
