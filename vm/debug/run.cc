// Jumps only go forward, so a frame that stands at its first instruction is a new one.
#include "vm/debug/run.h"

#include <algorithm>
#include <utility>

#include "vm/base/errors.h"
#include "vm/run/nodes.h"

namespace limber::vm {
namespace {

bool HoldsObject(const Value& value) {
  return value.is(Value::Kind::kObject) || std::ranges::any_of(value.items(), HoldsObject);
}

}  // namespace

absl::StatusOr<std::unique_ptr<DebugRun>> DebugRun::Begin(const Value& function,
                                                          std::span<const Value> arguments,
                                                          const MachineOptions& options,
                                                          const Cancellation& cancellation) {
  std::unique_ptr<DebugRun> run(
      new DebugRun(static_cast<const Routine&>(*function.callable()), options));
  for (const Value& argument : arguments) {
    LIMBER_ASSIGN_OR_RETURN(run->arguments_.emplace_back(), argument.Borrowed().Owned());
    if (HoldsObject(argument))
      run->MarkUnrepeatable("an argument is an object, which the call may have changed");
  }
  LIMBER_RETURN_IF_ERROR(
      run->interpreter_.Start(function, run->arguments_, {.cancellation = &cancellation}));
  LIMBER_RETURN_IF_ERROR(run->interpreter_.status());
  run->NoteNewFrame();
  return run;
}

DebugRun::~DebugRun() { interpreter_.End(); }

void DebugRun::MarkUnrepeatable(std::string reason) {
  if (unrepeatable_.empty()) unrepeatable_ = std::move(reason);
}

void DebugRun::NoteNewFrame() {
  activations_.resize(depth());
  activations_.back().entered = time_;
  std::fill_n(frame()->heap(), frame()->routine->heap_size, kUnbound);
}

void DebugRun::Advance() {
  ++time_;
  previous_.reset();
  returned_ = nullptr;
  if (!interpreter_.running()) {
    absl::StatusOr<Value> result = interpreter_.Finish();
    error_ = result.status();
    if (result.ok()) result_ = *std::move(result);
    return;
  }

  const Site site = {frame()->routine->function, frame()->position()};
  const int depth_before = depth();
  if (site.instruction().opcode == Opcode::kCallBuiltin) {
    const Builtin& builtin = entry_.program().builtin(site.instruction().target);
    if (!builtin.is_repeatable)
      MarkUnrepeatable("it has called " + builtin.name + ", which is the embedder's");
  }
  interpreter_.StepAndSettle();
  peak_bytes_ = std::max(peak_bytes_, interpreter_.live_bytes());
  if (!interpreter_.running() && !interpreter_.status().ok()) {
    error_ = interpreter_.error();
    activations_.resize(depth());
  } else if (frame()->position() == 0) {
    NoteNewFrame();
    if (depth() > depth_before) return;
    ++activations_.back().tail_calls;
    activations_.back().tail_call = site;
  } else if (depth() < depth_before) {
    activations_.pop_back();
    returned_ = frame()->At<Value>((frame()->step - 1)->destination);
  } else {
    previous_ = site.index;
  }
}

}  // namespace limber::vm
