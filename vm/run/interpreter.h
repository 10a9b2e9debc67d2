// The state of a running VM: its frames, its arena, and what builtins have asked of it.
#ifndef LIMBER_VM_RUN_INTERPRETER_H_
#define LIMBER_VM_RUN_INTERPRETER_H_

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "limber/builtin.h"
#include "limber/call_lock.h"
#include "limber/virtual_machine.h"
#include "vm/run/arena.h"
#include "vm/run/program.h"
#include "vm/run/small_results.h"
#include "vm/run/thread_pool.h"
#include "vm/run/watch.h"

namespace limber::vm {

// The header of a frame. vm/run/program.h draws the rest.
struct Frame {
  int64_t zero;
  Frame* caller;
  const Routine* routine;
  const Step* step;  // Up to date in a builtin, and whenever the loop is not running it.
  int64_t arena_position;
  int depth;
  bool heap_taken;

  template <typename T>
  T* At(uint32_t offset) {
    return reinterpret_cast<T*>(reinterpret_cast<char*>(this) + offset);
  }
  int64_t* heap() { return At<int64_t>(kFrameHeaderBytes); }
  Value* registers() { return At<Value>(routine->registers_offset); }
  int position() const { return static_cast<int>(step - routine->steps.data()); }
  const Instruction& instruction() const { return routine->function->instructions[position()]; }
};
static_assert(sizeof(Frame) == kFrameHeaderBytes && offsetof(Frame, zero) == kZeroWord);

class Interpreter final : public CallContext {
 public:
  explicit Interpreter(const MachineOptions& options);
  ~Interpreter();

  absl::StatusOr<Value> Call(const Routine& routine, absl::Span<const Value> arguments);

  // A call in parts. If Start succeeds, Finish or End must follow.
  absl::Status Start(const Value& function, absl::Span<const Value> arguments,
                     const CallOptions& options);
  // Runs one instruction of a call that is running, and waits for what that gave a device to do.
  void StepAndSettle();
  absl::StatusOr<Value> Finish();
  // Drops the call's frames.
  void End();

  bool running() const {
    return request_ != Request::kFail &&
           (frame_->caller != nullptr || frame_->step->opcode != Opcode::kReturn);
  }
  absl::Status status() const {
    return request_ == Request::kFail ? Backtrace() : absl::OkStatus();
  }
  Frame* frame() const { return frame_; }
  // After a failure: its cause without the backtrace, and its place if not the instruction's.
  const absl::Status& error() const { return error_; }
  const Location* error_location() const { return error_location_; }
  int error_node() const { return error_node_; }  // Of that place.

  int threads() const { return kernel_context_.threads; }
  const Arena& arena() const { return arena_; }
  const DeviceTraffic& traffic() const { return traffic_; }
  // What is kept between calls, on the host and on a device.
  int64_t held_bytes() const;
  const MemoryBudget& budget() const { return *budget_; }
  // What frames and their temporaries use, and what storage of its own has been charged.
  int64_t live_bytes() const { return arena_.position() + budget_->used() - arena_.capacity(); }

 private:
  friend class limber::CallContext;
  friend class limber::CallLock;

  // Why the loop must leave its straight path after a builtin.
  enum class Request : uint8_t { kNone, kFail, kInvoke };

  struct Releaser {
    void operator()(const Object* object) const { object->Release(); }
  };

  // Pushes the first frame, or fails the call.
  void Enter(const Routine& routine, absl::Span<const Value> arguments,
             std::span<const Value> captures);
  // Runs until the call fails or its first frame reaches a return, or for one instruction.
  enum class Pace : uint8_t { kFree, kWatched, kOneInstruction };
  template <Pace kPace>
  void Run();
  void Leave(absl::StatusOr<Value>& result);
  void Unwind();
  // Runs one instruction, without its shortcut, and looks at the watch.
  void Advance();

  // In vm/run/device_calls.cc: the end of Enter, and the whole of Leave.
  [[gnu::cold]] absl::Status Arrive();
  [[gnu::cold]] absl::StatusOr<Value> Depart();
  // Waits for the device, and fails the call if a kernel there has failed.
  void Settle();

  // The caller's buffer for result number `index`, if it fits.
  const Value* CallersBuffer(int64_t bytes, int64_t index, int device) const {
    const bool fits = static_cast<size_t>(index) < outputs_.size() && frame_->caller == nullptr &&
                      outputs_[index].byte_size() == bytes && outputs_[index].device() == device;
    return fits ? &outputs_[index] : nullptr;
  }

  // As FrameStorage and ResultStorage. The data is null if there is no room.
  [[gnu::always_inline]] Allocation Reserve(int64_t bytes, bool is_in_frame, int64_t result) {
    if (is_in_frame) return {nullptr, arena_.Allocate(bytes)};
    const Value* buffer = CallersBuffer(bytes, result, kHost);
    if (buffer != nullptr && buffer->data() != nullptr) return {nullptr, buffer->data()};
    return SmallResults::Keeps(bytes, result) ? small_results_.Take(bytes, result)
                                              : Allocate(bytes, budget_.get());
  }
  Value ReserveStorage(int64_t bytes, bool is_in_frame, int64_t result) {
    const auto [owner, data] = Reserve(bytes, is_in_frame, result);
    return data != nullptr ? Value::Storage(data, bytes, owner) : FailAllocation(bytes);
  }

  // These give the next step, or null on failure.
  const Step* CallBuiltin(Frame& frame, const Step& step);
  const Step* CallKernel(Frame& frame, const Step& step);
  const Step* TakeShortcut(Frame& frame, const Step& step);  // Or `step`, if it does not apply.
  const Step* AllocateAtOnce(Frame& frame, const Step& step);
  const Step* Transfer(Frame& frame, const Step& step);  // Any other instruction.
  const Step* CallFunction(Frame& frame, const Step& step);
  const Step* TailCall(Frame& frame, const Step& step);
  const Step* Return(Frame& frame, const Step& step);
  const Step* ServeRequest(Frame& frame, const Step& step);
  const Step* EnterPending(const Routine& callee, bool replaces_frame);

  // The caller must construct the parameters' registers.
  bool PushFrame(const Routine& routine);
  void PopFrame();
  // Copies `value` if it borrows memory that dies with the current frame.
  bool Rescue(Value& value);
  bool BorrowsFromFrame(const Value& value) const;

  // In vm/run/failures.cc.
  [[gnu::cold]] const Step* FailGuard(const Step& step, const Guard& guard);
  [[gnu::cold]] const Step* FailKernel(const Step& step, int32_t status);
  [[gnu::cold]] Value FailAllocation(int64_t bytes);
  [[gnu::cold]] Value FailWithException();  // Call in a handler.
  [[gnu::cold]] absl::Status Backtrace() const;
  [[gnu::cold]] absl::Status Refuse(const Routine& routine, size_t given, size_t captured) const;

  Frame* frame_ = nullptr;
  Request request_ = Request::kNone;
  bool in_call_ = false;
  const int max_depth_;
  std::unique_ptr<MemoryBudget, Releaser> budget_;
  Arena arena_;
  SmallResults small_results_;
  PoolContext kernel_context_;
  const std::function<void(std::string_view)> print_;
  absl::Span<const Value> outputs_;
  Watch watch_;                                   // In force while the kernel context points to it.
  std::shared_ptr<std::atomic<bool>> has_ended_;  // Null unless the call has asked for a CallLock.

  DeviceTraffic traffic_;
  std::unique_ptr<Stream> stream_;  // In a call while device() is not the host.
  bool keeps_on_device_ = false;

  // A call whose arguments cannot stay where they are.
  const Routine* pending_callee_ = nullptr;
  std::vector<Value> pending_arguments_;

  const std::optional<uint64_t> random_seed_;
  std::map<uint64_t, uint64_t> draws_;  // How many have been made, by stream.

  absl::Status error_;
  const Location* error_location_ = nullptr;  // Overrides the failing instruction's.
  int error_node_ = kNoNode;
};

// The error for a call with `given` arguments, not counting `captured` values.
[[gnu::cold]] absl::Status ArgumentCountError(const Routine& routine, size_t given,
                                              size_t captured);

}  // namespace limber::vm

#endif  // LIMBER_VM_RUN_INTERPRETER_H_
