// DebugRun: one run of the call that is being debugged, and what is remembered of its past.
#ifndef LIMBER_VM_DEBUG_RUN_H_
#define LIMBER_VM_DEBUG_RUN_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "vm/debug/places.h"
#include "vm/run/interpreter.h"

namespace limber::vm {

class DebugRun {
 public:
  // What is known of one frame. A tail call keeps the record of the frame that it replaces.
  struct Activation {
    int64_t entered = 0;  // The time at which its function began, which tells frames apart.
    int64_t tail_calls = 0;
    Site tail_call = {};
  };

  // Stands before the first instruction, with its own copy of `arguments`.
  static absl::StatusOr<std::unique_ptr<DebugRun>> Begin(const Value& function,
                                                         std::span<const Value> arguments,
                                                         const MachineOptions& options,
                                                         const Cancellation& cancellation);
  ~DebugRun();

  // Runs one instruction. The run must have neither failed nor ended.
  void Advance();

  // How many instructions have been started.
  int64_t time() const { return time_; }
  bool failed() const { return !error_.ok(); }
  const absl::Status& error() const { return error_; }
  const std::optional<Value>& result() const { return result_; }

  // Null once the call has ended.
  Frame* frame() const { return interpreter_.frame(); }
  int depth() const { return frame() != nullptr ? frame()->depth : 0; }
  const Activation& activation(int depth) const { return activations_[depth - 1]; }
  // The instruction that has just run, if it left its frame on top.
  std::optional<int> previous() const { return previous_; }
  // What the instruction that has just run returned to its caller, or null.
  const Value* returned() const { return returned_; }

  const Function& entry() const { return *entry_.function; }
  std::span<const Value> arguments() const { return arguments_; }
  const Interpreter& interpreter() const { return interpreter_; }
  int64_t peak_bytes() const { return peak_bytes_; }

  // Why running again would not retrace this run. Empty if it would.
  const std::string& unrepeatable() const { return unrepeatable_; }
  void MarkUnrepeatable(std::string reason);

 private:
  DebugRun(const Routine& entry, const MachineOptions& options)
      : entry_(entry), interpreter_(options) {}

  void NoteNewFrame();

  const Routine& entry_;
  std::vector<Value> arguments_;
  Interpreter interpreter_;
  std::vector<Activation> activations_;
  int64_t time_ = 0;
  int64_t peak_bytes_ = 0;
  std::optional<int> previous_;
  const Value* returned_ = nullptr;
  std::optional<Value> result_;
  absl::Status error_;
  std::string unrepeatable_;
};

}  // namespace limber::vm

#endif  // LIMBER_VM_DEBUG_RUN_H_
