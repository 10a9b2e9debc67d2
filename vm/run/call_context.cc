// The services that the interpreter gives builtins. Every CallContext is an Interpreter.
#include <cstdio>

#include "absl/strings/str_cat.h"
#include "vm/base/errors.h"
#include "vm/run/interpreter.h"
#include "vm/values/owning.h"

namespace limber {

using vm::Interpreter;

Value CallContext::Fail(absl::Status error) {
  auto& self = static_cast<Interpreter&>(*this);
  self.error_ = error.ok() ? absl::UnknownError("a builtin failed") : std::move(error);
  self.request_ = Interpreter::Request::kFail;
  return {};
}

Value CallContext::NewStorage(int64_t bytes) { return ResultStorage(bytes, -1); }

Value CallContext::FrameStorage(int64_t bytes) {
  return static_cast<Interpreter&>(*this).ReserveStorage(bytes, /*is_in_frame=*/true, -1);
}

Value CallContext::ResultStorage(int64_t bytes, int64_t index) {
  return static_cast<Interpreter&>(*this).ReserveStorage(bytes, /*is_in_frame=*/false, index);
}

Value CallContext::NewTuple(const Arguments& items) {
  auto& self = static_cast<Interpreter&>(*this);
  // A tuple of the caller's buffers has nothing to release, so it can lie in the frame.
  bool is_in_frame = !self.outputs_.empty() && self.frame_->caller == nullptr;
  for (int i = 0; is_in_frame && i < items.size(); ++i) is_in_frame = !items[i].has_owner();
  void* block = is_in_frame ? self.arena_.Allocate(vm::TupleBytes(items.size())) : nullptr;
  absl::StatusOr<Value> tuple = vm::MakeTuple(items, block);
  return tuple.ok() ? *std::move(tuple) : Fail(tuple.status());
}

void* CallContext::state() const {
  const vm::Frame& frame = *static_cast<const Interpreter&>(*this).frame_;
  return frame.routine->program().builtin(frame.instruction().target).state.get();
}

bool CallContext::MayWrite(const Value& tensor) const {
  const auto& self = static_cast<const Interpreter&>(*this);
  return tensor.data() == self.frame_->heap() || tensor.has_owner() ||
         self.arena_.Holds(tensor.data(), 0);
}

bool CallContext::MayGoOn() {
  vm::Watch* watch = static_cast<Interpreter&>(*this).kernel_context_.watch;
  if (watch == nullptr || watch->Check()) return true;
  Fail(watch->reason());
  return false;
}

std::optional<uint64_t> CallContext::random_seed() const {
  return static_cast<const Interpreter&>(*this).random_seed_;
}

uint64_t CallContext::CountDraw(uint64_t stream) {
  return static_cast<Interpreter&>(*this).draws_[stream]++;
}

void CallContext::Print(std::string_view text) {
  const auto& self = static_cast<const Interpreter&>(*this);
  if (self.print_) return self.print_(text);
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

Value CallContext::TakeFrameHeap(int64_t size) {
  vm::Frame& frame = *static_cast<Interpreter&>(*this).frame_;
  if (frame.heap_taken || size != frame.routine->heap_size) return {};
  frame.heap_taken = true;
  return Value::Tensor(DType::kInt64, {&size, 1}, frame.heap(), nullptr);
}

std::string CallContext::DescribeSlot(const Value& heap, int64_t slot) const {
  vm::Frame& frame = *static_cast<const Interpreter&>(*this).frame_;
  const int64_t value = static_cast<const int64_t*>(heap.data())[slot];
  if (heap.data() != frame.heap()) return absl::StrCat("heap slot ", slot, " is ", value);
  const vm::HeapSlot& info = frame.routine->function->heap[slot];
  const std::string text = absl::StrCat(info.expression, " is ", value);
  return info.bound_by.empty() ? text : absl::StrCat(text, " (bound by ", info.bound_by, ")");
}

Value CallContext::Invoke(const Value& function, const Arguments& arguments) {
  auto& self = static_cast<Interpreter&>(*this);
  const auto& callee = static_cast<const vm::Routine&>(*function.callable());
  const std::span<const Value> captures = function.items();
  if (!callee.Accepts(arguments.size() + captures.size())) {
    return Fail(vm::ArgumentCountError(callee, arguments.size(), captures.size()));
  }
  if (callee.device != device_) {
    return Fail(Invalid("a module for %s cannot call %s, which is for %s", DeviceName(device_),
                        callee.function->signature.name, DeviceName(callee.device)));
  }
  if (device_ != kHost) {
    if (absl::Status status = callee.program().device_module()->Open(); !status.ok())
      return Fail(status);
  }
  for (int i = 0; i < arguments.size(); ++i) self.pending_arguments_.push_back(arguments[i]);
  self.pending_arguments_.insert(self.pending_arguments_.end(), captures.begin(), captures.end());
  self.pending_callee_ = &callee;
  self.request_ = Interpreter::Request::kInvoke;
  return {};
}

}  // namespace limber
