// Debugger: runs one call under control. `limber debug` is a client of it, and docs/debugging.md
// gives the forms of places and expressions.
#ifndef LIMBER_DEBUGGER_H_
#define LIMBER_DEBUGGER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "limber/source_location.h"
#include "limber/virtual_machine.h"

namespace limber {

struct Breakpoint {
  enum class Kind : uint8_t { kBreak, kWatch, kCatchNan, kCatchInfinity };

  int number = 0;
  Kind kind = Kind::kBreak;
  std::string subject = {};  // "main, model.py:7", or the watched expression.
  std::string condition = {};
  int64_t hits = 0;
};

// Why a debugger gave control back.
struct Stop {
  enum class Reason : uint8_t {
    kArrived,      // The move is complete.
    kBreakpoint,   // See `hits`.
    kInterrupted,  // By Debugger::Interrupt.
    kFailed,       // The frames stand at the failing instruction.
    kFinished,     // No frames are left.
  };

  struct Hit {
    Breakpoint breakpoint;
    std::string detail;  // How a watched value changed, or where a NaN came from.
  };

  Reason reason = Reason::kArrived;
  std::vector<Hit> hits = {};
  absl::Status error = {};
  // The call's result, or after Finish, the function's.
  std::optional<Value> result = std::nullopt;
};

struct FrameInfo {
  std::string function;
  int instruction = 0;  // The next to run; in a caller, the call that is in progress.
  SourceLocation location;
  // How many tail calls led here, and the function and place that made the last.
  int64_t tail_calls = 0;
  std::string tail_caller = {};
  SourceLocation tail_call_location = {};
  // If `location` is in a hand-written kernel that failed: its name, and where it was called.
  std::string kernel = {};
  SourceLocation kernel_call_location = {};
  int script_line = 0;  // Of `location` in Debugger::Script, from 1.
  // In a PyTorch model, the lines that led to `location`, outermost first.
  std::vector<SourceLocation> callers = {};
};

// A variable, a register or a slot of the shape heap.
struct NamedValue {
  std::string name;
  absl::StatusOr<Value> value;  // Or why there is none to show.
  std::string note = {};        // A register's variable, or what bound a symbol.
};

struct ListedInstruction {
  std::string text;
  SourceLocation location;
  int script_line = 0;  // In Debugger::Script, from 1.
};

// An ONNX node, or a script's operator, as the source has it.
struct NodeInfo {
  struct Operand {
    std::string name;
    std::string description;  // "float32 (2, 3)", or for a small vector of sizes, "[2, -1]".
  };

  SourceLocation location;
  std::vector<Operand> inputs = {};
  std::vector<Operand> outputs = {};
  std::map<std::string, std::string> attributes = {};
};

struct MemoryUse {
  int64_t frame_bytes = 0;    // Frames and their planned temporaries.
  int64_t storage_bytes = 0;  // Tensors of 1 KiB or more that have memory of their own.
  int64_t peak_bytes = 0;     // Of those two together, in this run.
  int64_t weight_bytes = 0;
  int64_t limit_bytes = 0;
};

// One thread at a time, except for Interrupt. Frame 0 is the innermost. A Value that it gives may
// be borrowed, and is valid until the next move. A refusal leaves everything as it was.
class Debugger {
 public:
  // Each run works on its own copy of `arguments`, which must outlive this if they are borrowed.
  Debugger(const EntryPoint& function, std::vector<Value> arguments, MachineOptions options = {});
  Debugger(const Debugger&) = delete;
  Debugger& operator=(const Debugger&) = delete;
  ~Debugger();

  // Moving. These two begin a new run; Start stops at the first line.
  absl::StatusOr<Stop> Start();
  absl::StatusOr<Stop> Run();
  absl::StatusOr<Stop> Continue();
  absl::StatusOr<Stop> StepInstruction();
  absl::StatusOr<Stop> Step();
  absl::StatusOr<Stop> Next(int frame = 0);
  absl::StatusOr<Stop> Finish(int frame = 0);
  // To `place`, or with none, to a later line than this; or until the frame returns.
  absl::StatusOr<Stop> Until(std::string_view place, int frame = 0);
  // These run again from the start without printing, so they are refused if that would not repeat.
  absl::StatusOr<Stop> ReverseStepInstruction(int64_t count = 1);
  absl::StatusOr<Stop> ReverseStep();  // To the start of a line, passing over calls.
  absl::StatusOr<Stop> ReverseContinue();
  // Stops the current move after its instruction. A second call before then abandons the kernel
  // that is running, and fails the call. Safe from any thread, and in a signal handler.
  void Interrupt();
  // As a first Interrupt, however often it is called.
  void Pause();

  // Stopping.
  absl::StatusOr<Breakpoint> Break(std::string_view place, std::string_view condition = "",
                                   int frame = 0);
  // In every activation of the frame's function.
  absl::StatusOr<Breakpoint> Watch(std::string_view expression, int frame = 0);
  Breakpoint CatchNan();
  Breakpoint CatchInfinity();
  absl::Status Delete(int number);
  std::vector<Breakpoint> breakpoints() const;

  // Looking. `frame` must be below depth(), or else 0.
  int depth() const;
  std::vector<FrameInfo> Backtrace(int first, int count) const;
  absl::StatusOr<Value> Evaluate(std::string_view expression, int frame = 0) const;
  // `target` is a variable or a register, perhaps indexed. A scalar fills a tensor.
  absl::Status Assign(std::string_view target, const Value& value, int frame = 0);
  std::vector<NamedValue> Variables(int frame = 0) const;
  std::vector<NamedValue> Registers(int frame = 0) const;
  std::vector<NamedValue> Shapes(int frame = 0) const;
  MemoryUse Memory() const;
  // The node at `place`, or with none, the one at which the frame stands.
  absl::StatusOr<NodeInfo> Node(std::string_view place, int frame = 0) const;
  // As Describe, but a function has its name.
  static std::string DescribeValue(const Value& value);

  // The module. With no name, the function is the frame's.
  absl::StatusOr<std::vector<ListedInstruction>> Disassemble(std::string_view function,
                                                             int frame = 0) const;
  // A model that is no script, printed as one. Empty unless it was compiled for debugging.
  std::string_view Script() const;
  std::vector<std::string> FunctionNames() const;
  absl::StatusOr<SourceLocation> Locate(std::string_view place, int frame = 0) const;
  absl::StatusOr<std::string> KernelLoops(std::string_view kernel) const;
  absl::StatusOr<std::string> KernelAssembly(std::string_view kernel) const;
  // For completion.
  std::vector<std::string> PlaceNames() const;
  std::vector<std::string> KernelNames() const;
  std::vector<std::string> ValueNames(int frame = 0) const;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace limber

#endif  // LIMBER_DEBUGGER_H_
