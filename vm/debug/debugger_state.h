// What a Debugger holds. moving.cc and looking.cc define its methods.
#ifndef LIMBER_VM_DEBUG_DEBUGGER_STATE_H_
#define LIMBER_VM_DEBUG_DEBUGGER_STATE_H_

#include <atomic>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "limber/debugger.h"
#include "vm/debug/run.h"
#include "vm/debug/scope.h"
#include "vm/debug/triggers.h"

namespace limber {

struct Debugger::State {
  const vm::Routine& entry() const { return static_cast<const vm::Routine&>(*function.callable()); }
  const vm::Executable& executable() const { return entry().program().executable(); }

  // Null if there is no such frame.
  vm::Frame* FrameAt(int index) const {
    vm::Frame* frame = run != nullptr ? run->frame() : nullptr;
    for (; frame != nullptr && index > 0; --index) frame = frame->caller;
    return frame;
  }
  // The entry function stands in when nothing is running.
  const vm::Routine& RoutineAt(int index) const {
    const vm::Frame* frame = FrameAt(index);
    return frame != nullptr ? *frame->routine : entry();
  }
  vm::Scope ScopeAt(int index) const { return {RoutineAt(index), FrameAt(index)}; }
  int NodeAt(const vm::Frame& frame) const;
  int ScriptLine(int node) const {
    return node != vm::kNoNode ? executable().nodes[node].script_line : 0;
  }

  absl::Status Begin();
  absl::Status RequireMovable(int frame = 0) const;
  absl::Status RequireRepeatable() const;
  bool IsAtLineStart() const;
  // Runs at least one instruction, and then until `has_arrived` or anything else stops it.
  Stop Move(absl::FunctionRef<bool()> has_arrived);
  Stop MoveToLine(absl::FunctionRef<bool()> has_arrived);
  // Runs again from the start up to `time`. `note` is told at each time whether a trigger fired.
  absl::StatusOr<Stop> Replay(int64_t time, absl::FunctionRef<void(bool)> note = [](bool) {});
  // Goes back to the last time at which `is_goal` held, or to the start.
  absl::StatusOr<Stop> Rewind(absl::FunctionRef<bool(bool has_fired)> is_goal);
  Stop Conclude(Stop::Reason reason, std::vector<Stop::Hit> hits);
  void ClearInterrupts();

  Value function;
  std::vector<Value> arguments;
  MachineOptions options;
  bool is_replaying = false;
  std::atomic<int> interrupts = 0;
  Cancellation cancellation;
  vm::Triggers triggers;
  std::unique_ptr<vm::DebugRun> run;
  // After a watchpoint or a catchpoint, the place that is shown is the culprit's.
  const vm::Instruction* culprit = nullptr;
  std::optional<Value> last_result;
};

}  // namespace limber

#endif  // LIMBER_VM_DEBUG_DEBUGGER_STATE_H_
