// The debugger's questions and settings: everything that leaves the run where it stands.
#include "absl/strings/str_cat.h"
#include "vm/base/errors.h"
#include "vm/debug/debugger_state.h"
#include "vm/format/disassembler.h"
#include "vm/run/nodes.h"

namespace limber {

int Debugger::State::NodeAt(const vm::Frame& frame) const {
  if (&frame != run->frame()) return frame.instruction().node;
  if (run->failed() && run->interpreter().error_location() != nullptr)
    return run->interpreter().error_node();
  return (culprit != nullptr ? *culprit : frame.instruction()).node;
}

absl::StatusOr<Breakpoint> Debugger::Break(std::string_view place, std::string_view condition,
                                           int frame) {
  const vm::Routine& routine = state_->RoutineAt(frame);
  LIMBER_ASSIGN_OR_RETURN(const vm::Place found,
                          vm::FindPlace(state_->executable(), *routine.function, place));
  return state_->triggers.AddBreak(routine.program(), found, condition);
}

absl::StatusOr<Breakpoint> Debugger::Watch(std::string_view expression, int frame) {
  return state_->triggers.AddWatch(state_->RoutineAt(frame), state_->FrameAt(frame), expression);
}

Breakpoint Debugger::CatchNan() { return state_->triggers.AddCatch(Breakpoint::Kind::kCatchNan); }

Breakpoint Debugger::CatchInfinity() {
  return state_->triggers.AddCatch(Breakpoint::Kind::kCatchInfinity);
}

absl::Status Debugger::Delete(int number) { return state_->triggers.Delete(number); }

std::vector<Breakpoint> Debugger::breakpoints() const { return state_->triggers.List(); }

int Debugger::depth() const { return state_->run != nullptr ? state_->run->depth() : 0; }

std::vector<FrameInfo> Debugger::Backtrace(int first, int count) const {
  std::vector<FrameInfo> frames;
  for (const vm::Frame* frame = state_->FrameAt(first);
       frame != nullptr && std::ssize(frames) < count; frame = frame->caller) {
    const vm::DebugRun& run = *state_->run;
    const SourceLocation* special = run.failed() ? run.interpreter().error_location()
                                    : state_->culprit != nullptr ? &state_->culprit->location
                                                                 : nullptr;
    FrameInfo& info = frames.emplace_back(FrameInfo{
        frame->routine->function->signature.name, frame->position(),
        frame == run.frame() && special != nullptr ? *special : frame->instruction().location});
    info.script_line = state_->ScriptLine(state_->NodeAt(*frame));
    if (const int node = state_->NodeAt(*frame); node != vm::kNoNode)
      info.callers = state_->executable().nodes[node].callers;
    if (const vm::Instruction& call = frame->instruction();
        call.opcode == vm::Opcode::kCallKernel && run.failed()) {
      const vm::Kernel& kernel = state_->executable().kernels[call.target];
      if (kernel.location.line > 0 && info.location != call.location) {
        info.kernel = kernel.source_name();
        info.kernel_call_location = call.location;
      }
    }
    const vm::DebugRun::Activation& activation = run.activation(frame->depth);
    info.tail_calls = activation.tail_calls;
    if (info.tail_calls == 0) continue;
    info.tail_caller = activation.tail_call.function->signature.name;
    info.tail_call_location = activation.tail_call.instruction().location;
  }
  return frames;
}

absl::StatusOr<Value> Debugger::Evaluate(std::string_view expression, int frame) const {
  LIMBER_ASSIGN_OR_RETURN(const vm::Expression parsed, vm::ParseExpression(expression));
  const vm::Scope scope = state_->ScopeAt(frame);
  return vm::Evaluate(parsed, [&](const std::string& name) -> absl::StatusOr<Value> {
    if (name != "$result") return scope(name);
    if (!state_->last_result)
      return Invalid("there is no $result until the call or a `finish` ends");
    return *state_->last_result;
  });
}

absl::Status Debugger::Assign(std::string_view target, const Value& value, int frame) {
  if (state_->FrameAt(frame) == nullptr)
    return absl::FailedPreconditionError("the program is not running");
  LIMBER_ASSIGN_OR_RETURN(const vm::Expression parsed, vm::ParseExpression(target));
  LIMBER_RETURN_IF_ERROR(state_->ScopeAt(frame).Assign(parsed, value));
  state_->run->MarkUnrepeatable(std::string(target) + " has been set");
  return absl::OkStatus();
}

std::vector<NamedValue> Debugger::Variables(int frame) const {
  return state_->ScopeAt(frame).Variables();
}
std::vector<NamedValue> Debugger::Registers(int frame) const {
  return state_->ScopeAt(frame).Registers();
}
std::vector<NamedValue> Debugger::Shapes(int frame) const {
  return state_->ScopeAt(frame).Shapes();
}

MemoryUse Debugger::Memory() const {
  const int64_t limit = state_->options.memory_limit;
  MemoryUse use = {.limit_bytes = limit > 0 ? limit : vm::SystemMemoryLimit()};
  for (const Value& constant : state_->executable().constants) {
    if (constant.is_tensor()) use.weight_bytes += constant.byte_size();
  }
  if (state_->run == nullptr) return use;
  const vm::Interpreter& interpreter = state_->run->interpreter();
  use.frame_bytes = interpreter.arena().position();
  use.storage_bytes = interpreter.live_bytes() - use.frame_bytes;
  use.peak_bytes = std::max(state_->run->peak_bytes(), interpreter.live_bytes());
  return use;
}

absl::StatusOr<NodeInfo> Debugger::Node(std::string_view place, int frame) const {
  vm::Frame* const in = state_->FrameAt(frame);
  const vm::Function* function = state_->RoutineAt(frame).function;
  NodeInfo info;
  int index = vm::kNoNode;
  if (!place.empty()) {
    LIMBER_ASSIGN_OR_RETURN(const vm::Place found,
                            vm::FindPlace(state_->executable(), *function, place));
    function = found.sites[0].function;
    info.location = found.sites[0].instruction().location;
    index = found.sites[0].instruction().node;
  } else if (in == nullptr) {
    return absl::FailedPreconditionError("the program is not running");
  } else {
    info.location = Backtrace(frame, 1)[0].location;
    index = state_->NodeAt(*in);
  }
  if (index == vm::kNoNode) return Invalid("the module records no operator here");
  const vm::Node& node = state_->executable().nodes[index];
  const int64_t* heap = in != nullptr && in->routine->function == function ? in->heap() : nullptr;
  for (const auto& [name, type] : node.inputs)
    info.inputs.push_back({name, vm::DescribeOperand(type, *function, heap)});
  for (const auto& [name, type] : node.outputs)
    info.outputs.push_back({name, vm::DescribeOperand(type, *function, heap)});
  info.attributes = node.attributes;
  return info;
}

std::string Debugger::DescribeValue(const Value& value) {
  if (!value.is(Value::Kind::kFunction)) return Describe(value);
  const std::string& name =
      static_cast<const vm::Routine*>(value.callable())->function->signature.name;
  return value.items().empty() ? "function " + name
                               : absl::StrCat("closure of ", name, " over ", value.items().size());
}

absl::StatusOr<std::vector<ListedInstruction>> Debugger::Disassemble(std::string_view function,
                                                                     int frame) const {
  const vm::Function* found = state_->RoutineAt(frame).function;
  if (!function.empty()) {
    LIMBER_ASSIGN_OR_RETURN(found, vm::FindFunction(state_->executable(), function));
  }
  std::vector<ListedInstruction> listing;
  for (const vm::Instruction& instruction : found->instructions) {
    listing.push_back({vm::Disassemble(state_->executable(), instruction), instruction.location,
                       state_->ScriptLine(instruction.node)});
  }
  return listing;
}

std::string_view Debugger::Script() const { return state_->executable().script; }

std::vector<std::string> Debugger::FunctionNames() const {
  std::vector<std::string> names;
  for (const vm::Function& function : state_->executable().functions)
    names.push_back(function.signature.name);
  return names;
}

absl::StatusOr<SourceLocation> Debugger::Locate(std::string_view place, int frame) const {
  LIMBER_ASSIGN_OR_RETURN(
      const vm::Place found,
      vm::FindPlace(state_->executable(), *state_->RoutineAt(frame).function, place));
  return found.sites[0].instruction().location;
}

absl::StatusOr<std::string> Debugger::KernelLoops(std::string_view kernel) const {
  LIMBER_ASSIGN_OR_RETURN(const vm::Kernel* found, vm::FindKernel(state_->executable(), kernel));
  return found->loops;
}

absl::StatusOr<std::string> Debugger::KernelAssembly(std::string_view kernel) const {
  const vm::Executable& executable = state_->executable();
  LIMBER_ASSIGN_OR_RETURN(const vm::Kernel* found, vm::FindKernel(executable, kernel));
  if (executable.target.device() != kHost && !found->is_host_func) {
    return Invalid("%s runs on a GPU; `limber inspect --device-code` prints its code",
                   std::string(kernel));
  }
  LIMBER_ASSIGN_OR_RETURN(const vm::Target target, state_->entry().program().recompiled()
                                                       ? vm::FindTarget("native")
                                                       : executable.target);
  for (const vm::CodeUnit& unit : executable.code) {
    absl::StatusOr<std::string> text = vm::AssemblyOf(unit.bitcode, found->name, target);
    if (!text.ok() || !text->empty()) return text;
  }
  return Invalid("%s is interpreted, so it has no assembly", std::string(kernel));
}

std::vector<std::string> Debugger::PlaceNames() const {
  return vm::PlaceNames(state_->executable());
}
std::vector<std::string> Debugger::KernelNames() const {
  return vm::KernelNames(state_->executable());
}
std::vector<std::string> Debugger::ValueNames(int frame) const {
  return state_->ScopeAt(frame).Names();
}

}  // namespace limber
