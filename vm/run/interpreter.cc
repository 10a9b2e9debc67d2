// The interpreter loop and its frames. Bytecode calls never use the C++ stack.
#include "vm/run/interpreter.h"

#include <algorithm>
#include <new>

#include "vm/base/cgroup.h"
#include "vm/base/errors.h"
#include "vm/run/outputs.h"
#include "vm/run/stream.h"
#include "vm/values/owning.h"

namespace limber::vm {
namespace {

Arguments Operands(Frame& frame, const Step& step) { return {&frame, step.references, step.count}; }

Value& Destination(Frame& frame, const Step& step) { return *frame.At<Value>(step.destination); }

int64_t SizeIn(Frame& frame, const Shortcut::Size& size) {
  return *frame.At<int64_t>(size.word) + size.constant;
}

// The operand of a return. A register is moved from, since its frame is about to end.
Value TakeResult(Frame& frame, const Step& step) {
  const Arguments::Reference& reference = step.references[0];
  if (reference.frame_mask == 0) return Operands(frame, step)[0];
  return std::move(*frame.At<Value>(reference.place));
}

bool HoldsCaptures(const Value& value) {
  if (value.is(Value::Kind::kFunction)) return !value.items().empty();
  return value.is(Value::Kind::kTuple) && std::ranges::any_of(value.items(), HoldsCaptures);
}

// An input as its call sees it. What a closure has captured is borrowed like any other input, and
// so is never written: the caller, or another call, may be reading it.
[[gnu::noinline]] Value Lent(const Value& input) {
  if (!HoldsCaptures(input)) return input.Borrowed();
  std::vector<Value> items;
  for (const Value& item : input.items()) items.push_back(Lent(item));
  absl::StatusOr<Value> lent = input.is(Value::Kind::kTuple)
                                   ? Value::NewTuple(items)
                                   : Value::NewClosure(input.callable(), items);
  if (!lent.ok()) throw std::bad_alloc();  // It nests no deeper than `input` does.
  return *std::move(lent);
}

}  // namespace

Interpreter::Interpreter(const MachineOptions& options)
    : max_depth_(options.max_call_depth),
      budget_(
          new MemoryBudget(options.memory_limit > 0 ? options.memory_limit : SystemMemoryLimit())),
      arena_(*budget_),
      kernel_context_(options.threads > 0 ? options.threads : DefaultThreadCount()),
      print_(options.print),
      random_seed_(options.random_seed) {
  kernel_context_.thread_limit = options.thread_limit;
}

Interpreter::~Interpreter() = default;

int64_t Interpreter::held_bytes() const {
  return arena_.capacity() + (stream_ != nullptr ? stream_->idle_bytes() : 0);
}

[[gnu::always_inline]] inline bool Interpreter::PushFrame(const Routine& routine) {
  const int depth = frame_ != nullptr ? frame_->depth + 1 : 1;
  if (depth > max_depth_) [[unlikely]] {
    Fail(Exhausted("calls nest beyond the call depth limit of %d", max_depth_));
    return false;
  }
  const int64_t position = arena_.position();
  char* block = arena_.Allocate(routine.frame_bytes);
  if (block == nullptr) [[unlikely]] {
    FailAllocation(routine.frame_bytes);
    return false;
  }
  frame_ = new (block) Frame{0, frame_, &routine, routine.steps.data(), position, depth, false};
  // A small heap is cleared at a fixed length, which needs no call. The registers come next.
  constexpr int kSmallHeap = 8;
  static_assert(kSmallHeap * sizeof(int64_t) <= sizeof(Value));
  std::fill_n(frame_->heap(), kSmallHeap, 0);
  if (routine.heap_size > kSmallHeap) std::fill_n(frame_->heap(), routine.heap_size, 0);
  Value* registers = frame_->registers();
  for (int i = routine.parameter_count, count = routine.register_count; i < count; ++i) {
    new (registers + i) Value;
  }
  return true;
}

[[gnu::always_inline]] inline void Interpreter::PopFrame() {
  std::destroy_n(frame_->registers(), frame_->routine->register_count);
  arena_.Rewind(frame_->arena_position);
  frame_ = frame_->caller;
}

bool Interpreter::BorrowsFromFrame(const Value& value) const {
  if (!value.borrows()) return false;
  if (value.has_elements()) {
    return arena_.Holds(value.data(), frame_->arena_position);
  }
  // A tuple may itself lie in the frame.
  if (value.is(Value::Kind::kTuple) && arena_.Holds(value.data(), frame_->arena_position))
    return true;
  return std::ranges::any_of(value.items(),
                             [&](const Value& item) { return BorrowsFromFrame(item); });
}

// The memory plan never lets frame memory escape, but a script can ask for it by name.
bool Interpreter::Rescue(Value& value) {
  if (!BorrowsFromFrame(value)) return true;
  absl::StatusOr<Value> copy = Own(value, budget_.get());
  value = copy.ok() ? *std::move(copy) : Fail(copy.status());
  return request_ != Request::kFail;
}

[[gnu::always_inline]] inline const Step* Interpreter::CallBuiltin(Frame& frame, const Step& step) {
  const Arguments arguments = Operands(frame, step);
  const bool is_plain = step.is_plain;
  if (!is_plain) {
    for (const Guard& guard : std::span(step.guards, step.guard_count)) {
      if ((Only(arguments[guard.argument].kind()) & guard.kinds) == 0) [[unlikely]] {
        return FailGuard(step, guard);
      }
    }
  }
  frame.step = &step;
  Value& destination = Destination(frame, step);
  if (!is_plain && step.overwrites_argument) [[unlikely]] {
    destination = step.builtin(*this, arguments);
  } else {
    // The builtin builds its result in the register itself.
    destination.~Value();
    try {
      new (&destination) Value(step.builtin(*this, arguments));
    } catch (...) {
      new (&destination) Value;
      throw;
    }
  }
  if (request_ != Request::kNone) [[unlikely]] {
    return ServeRequest(frame, step);
  }
  return &step + 1;
}

[[gnu::always_inline]] inline const Step* Interpreter::CallKernel(Frame& frame, const Step& step) {
  Slot* slots = frame.At<Slot>(frame.routine->slots_offset);
  const SlotSource* sources = step.slots;
  for (int i = 0, count = step.count; i < count; ++i) {
    slots[i].integer =
        static_cast<int64_t>(*frame.At<uint64_t>(sources[i].base) +
                             *frame.At<uint64_t>(sources[i].offset) + sources[i].constant);
  }
  const int32_t status = step.kernel(slots, &kernel_context_);
  if (status != kKernelOk) [[unlikely]] {
    return FailKernel(step, status);
  }
  return &step + 1;
}

[[gnu::always_inline]] inline const Step* Interpreter::AllocateAtOnce(Frame& frame,
                                                                      const Step& step) {
  const Shortcut& shortcut = *step.shortcut;
  const int64_t bytes = SizeIn(frame, shortcut.bytes);
  int64_t sizes[kMaxRank];
  const Dimensions shape(sizes, shortcut.rank);
  for (int i = 0; i < shortcut.rank; ++i) sizes[i] = SizeIn(frame, shortcut.shape[i]);
  const int64_t needed = shortcut.is_tensor ? CheckedByteSize(shortcut.dtype, shape) : 0;
  if (needed < 0 || needed > bytes) [[unlikely]] {
    return &step;
  }
  const auto [owner, data] = Reserve(bytes, shortcut.is_in_frame, shortcut.result);
  if (data == nullptr) [[unlikely]] {
    frame.step = &step + shortcut.storage_step;
    FailAllocation(bytes);
    return nullptr;
  }
  Value* destination = frame.At<Value>(shortcut.subject);
  destination->~Value();
  new (destination) Value(shortcut.is_tensor ? Value::Tensor(shortcut.dtype, shape, data, owner)
                                             : Value::Storage(data, bytes, owner));
  return step.after_shortcut;
}

[[gnu::always_inline]] inline const Step* Interpreter::TakeShortcut(Frame& frame,
                                                                    const Step& step) {
  const Shortcut& shortcut = *step.shortcut;
  if (shortcut.kind == Shortcut::Kind::kAllocate) return AllocateAtOnce(frame, step);
  Value& subject = *frame.At<Value>(shortcut.subject);
  if (shortcut.kind == Shortcut::Kind::kTakeHeap) {
    const int64_t size = frame.routine->heap_size;
    frame.heap_taken = true;
    subject.~Value();
    new (&subject) Value(Value::Tensor(DType::kInt64, {&size, 1}, frame.heap(), nullptr));
    return &step + 1;
  }
  if (!subject.is_tensor() || subject.dtype() != shortcut.dtype || subject.rank() != shortcut.rank)
      [[unlikely]] {
    return &step;
  }
  for (int i = 0, rank = shortcut.rank; i < rank; ++i) {
    const int64_t size = subject.shape()[i];
    *frame.At<int64_t>(shortcut.shape[i].store) = size;
    if (size != SizeIn(frame, shortcut.shape[i])) [[unlikely]] {
      return &step;
    }
  }
  return step.after_shortcut;
}

const Step* Interpreter::CallFunction(Frame& frame, const Step& step) {
  frame.step = &step;
  if (!PushFrame(*step.callee)) return nullptr;
  const Arguments arguments = Operands(frame, step);
  Value* registers = frame_->registers();
  for (int i = 0; i < step.count; ++i) new (registers + i) Value(arguments[i]);
  return frame_->step;
}

const Step* Interpreter::TailCall(Frame& frame, const Step& step) {
  frame.step = &step;
  const Arguments arguments = Operands(frame, step);
  for (int i = 0; i < step.count; ++i) pending_arguments_.push_back(arguments[i]);
  return EnterPending(*step.callee, true);
}

const Step* Interpreter::ServeRequest(Frame& frame, const Step& step) {
  if (request_ == Request::kFail) return nullptr;
  request_ = Request::kNone;
  const Step& next = *(&step + 1);
  const bool is_tail = next.opcode == Opcode::kReturn &&
                       next.references[0] == Arguments::Reference::InFrame(step.destination);
  return EnterPending(*pending_callee_, is_tail);
}

const Step* Interpreter::EnterPending(const Routine& callee, bool replaces_frame) {
  if (replaces_frame) {
    for (Value& argument : pending_arguments_) {
      if (!Rescue(argument)) return nullptr;
    }
    PopFrame();
  }
  if (!PushFrame(callee)) return nullptr;
  std::ranges::uninitialized_move(pending_arguments_,
                                  std::span(frame_->registers(), pending_arguments_.size()));
  pending_arguments_.clear();
  return frame_->step;
}

const Step* Interpreter::Return(Frame& frame, const Step& step) {
  frame.step = &step;
  Value result = TakeResult(frame, step);
  if (!Rescue(result)) return nullptr;
  PopFrame();
  Destination(*frame_, *frame_->step) = std::move(result);
  return frame_->step + 1;
}

[[gnu::noinline]] const Step* Interpreter::Transfer(Frame& frame, const Step& step) {
  switch (step.opcode) {
    case Opcode::kCallFunction:
      return CallFunction(frame, step);
    case Opcode::kTailCall:
      return TailCall(frame, step);
    case Opcode::kReturn:
      return Return(frame, step);
    case Opcode::kMove:
      Destination(frame, step) = Operands(frame, step)[0];
      return &step + 1;
    case Opcode::kJump:
      return step.next;
    case Opcode::kBranch:
      return Operands(frame, step)[0].integer() != 0 ? &step + 1 : step.next;
    case Opcode::kCallKernel:
    case Opcode::kCallBuiltin:
      break;
  }
  __builtin_unreachable();
}

template <Interpreter::Pace kPace>
[[gnu::always_inline]] inline void Interpreter::Run() try {
  const Step* step = frame_->step;
  do {
    Frame& frame = *frame_;
    const Step& current = *step;
    if (kPace != Pace::kOneInstruction && current.opcode != Opcode::kCallKernel &&
        current.shortcut != nullptr) {
      step = TakeShortcut(frame, current);
      if (step != &current) continue;
    }
    // Testing for the common three is quicker than a jump through a table.
    if (current.opcode == Opcode::kCallKernel) {
      step = CallKernel(frame, current);
    } else if (current.opcode == Opcode::kCallBuiltin) {
      step = CallBuiltin(frame, current);
    } else if (current.opcode == Opcode::kReturn && frame.caller == nullptr) {
      break;
    } else {
      step = Transfer(frame, current);
    }
    if (kPace != Pace::kFree && !current.is_brief && step != nullptr &&
        kernel_context_.watch != nullptr) {
      frame_->step = step;
      if (running() && !MayGoOn()) return;
    }
  } while (kPace != Pace::kOneInstruction && step != nullptr);
  if (step != nullptr) frame_->step = step;
} catch (...) {
  FailWithException();
}

[[gnu::always_inline]] inline void Interpreter::Enter(const Routine& routine,
                                                      absl::Span<const Value> arguments,
                                                      std::span<const Value> captures) try {
  in_call_ = true;
  if (!PushFrame(routine)) return;
  Value* registers = frame_->registers();
  int devices = routine.device;
  bool has_items = !captures.empty();
  for (const Value& argument : arguments) {
    devices |= argument.device();
    has_items |= argument.kind() >= Value::Kind::kTuple;
    new (registers++) Value(argument.Borrowed());
  }
  for (const Value& capture : captures) new (registers++) Value(capture.Borrowed());
  if (has_items) [[unlikely]] {
    for (Value& input : std::span(frame_->registers(), registers)) input = Lent(input);
  }
  if (devices != kHost) [[unlikely]] {
    if (absl::Status status = Arrive(); !status.ok()) Fail(std::move(status));
  }
} catch (...) {
  FailWithException();
}

// `result` must hold none. It is filled in place, so that a result is never moved twice.
[[gnu::always_inline]] inline void Interpreter::Leave(absl::StatusOr<Value>& result) try {
  if (device_ != kHost) [[unlikely]] {
    result = Depart();
  } else if (request_ == Request::kFail) [[unlikely]] {
    result = Backtrace();
  } else if (!outputs_.empty()) {
    absl::Status status = FillOutputs(outputs_, Operands(*frame_, *frame_->step)[0], CopyElements);
    if (!status.ok()) result = std::move(status);
  } else {
    new (&*result) Value(TakeResult(*frame_, *frame_->step));
    if (result->borrows()) result = Own(*result, budget_.get());
  }
} catch (const std::bad_alloc&) {
  result = Exhausted("out of memory");
}

[[gnu::always_inline]] inline void Interpreter::Unwind() {
  while (frame_ != nullptr) PopFrame();
  arena_.EndCall();
  if (device_ != kHost) [[unlikely]] {
    stream_->EndCall();
    device_ = kHost;
  }
  if (request_ != Request::kNone) [[unlikely]] {
    request_ = Request::kNone;
    error_location_ = nullptr;
    pending_arguments_.clear();
  }
  if (has_ended_ != nullptr) [[unlikely]] {
    *std::exchange(has_ended_, nullptr) = true;
  }
  in_call_ = false;
}

void Interpreter::End() {
  Unwind();
  outputs_ = {};
  keeps_on_device_ = false;
  kernel_context_.watch = nullptr;
}

absl::StatusOr<Value> Interpreter::Call(const Routine& routine, absl::Span<const Value> arguments) {
  // One object is returned on every path, so that it is built where the caller wants it.
  absl::StatusOr<Value> result(absl::in_place);
  if (in_call_ || !routine.Accepts(arguments.size())) [[unlikely]] {
    result = Refuse(routine, arguments.size(), 0);
    return result;
  }
  Enter(routine, arguments, {});
  if (request_ != Request::kFail) Run<Pace::kFree>();
  Leave(result);
  Unwind();
  return result;
}

absl::Status Interpreter::Start(const Value& function, absl::Span<const Value> arguments,
                                const CallOptions& options) {
  if (!function.is(Value::Kind::kFunction)) {
    return Invalid("expected a function, but got %s", Describe(function));
  }
  const auto& routine = static_cast<const Routine&>(*function.callable());
  const std::span<const Value> captures = function.items();
  if (in_call_ || !routine.Accepts(arguments.size() + captures.size())) {
    return Refuse(routine, arguments.size(), captures.size());
  }
  if (!options.outputs.empty()) LIMBER_RETURN_IF_ERROR(CheckOutputs(options.outputs, arguments));
  if (Watch::IsNeeded(options)) {
    if (!watch_.Start(options)) return watch_.reason();
    kernel_context_.watch = &watch_;
  }
  outputs_ = options.outputs;
  keeps_on_device_ = options.keep_on_device;
  Enter(routine, arguments, captures);
  return absl::OkStatus();
}

void Interpreter::Advance() { Run<Pace::kOneInstruction>(); }

absl::StatusOr<Value> Interpreter::Finish() {
  absl::StatusOr<Value> result(absl::in_place);
  if (request_ != Request::kFail) Run<Pace::kWatched>();
  Leave(result);
  End();
  return result;
}

}  // namespace limber::vm
