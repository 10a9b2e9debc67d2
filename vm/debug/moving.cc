// The debugger's moves. Each is one loop, with its own test for having arrived.
#include <algorithm>
#include <cstdio>
#include <random>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "vm/base/errors.h"
#include "vm/debug/debugger_state.h"

namespace limber {

using Reason = Stop::Reason;

Debugger::Debugger(const EntryPoint& function, std::vector<Value> arguments, MachineOptions options)
    : state_(std::make_unique<State>()) {
  state_->function = function.AsValue().value();
  state_->arguments = std::move(arguments);
  options.print = [&state = *state_, print = std::move(options.print)](std::string_view text) {
    if (state.is_replaying) return;
    if (print) return print(text);
    std::fwrite(text.data(), 1, text.size(), stdout);
  };
  // Going back runs the call again, which must then draw the same random numbers.
  if (!options.random_seed) options.random_seed = std::random_device()();
  state_->options = std::move(options);
}

Debugger::~Debugger() = default;

void Debugger::Interrupt() {
  if (state_->interrupts.fetch_add(1) > 0) state_->cancellation.Cancel();
}

void Debugger::Pause() {
  int none = 0;
  state_->interrupts.compare_exchange_strong(none, 1);
}

void Debugger::State::ClearInterrupts() {
  interrupts = 0;
  cancellation.Reset();
}

absl::Status Debugger::State::Begin() {
  ClearInterrupts();
  LIMBER_ASSIGN_OR_RETURN(run, vm::DebugRun::Begin(function, arguments, options, cancellation));
  triggers.Restart();
  last_result.reset();
  return absl::OkStatus();
}

absl::Status Debugger::State::RequireMovable(int frame) const {
  if (run != nullptr && run->failed())
    return absl::FailedPreconditionError("the call has failed, so it cannot go on");
  if (FrameAt(frame) == nullptr) return absl::FailedPreconditionError("the program is not running");
  return absl::OkStatus();
}

absl::Status Debugger::State::RequireRepeatable() const {
  if (run == nullptr) return absl::FailedPreconditionError("the program is not running");
  if (run->time() == 0) return absl::FailedPreconditionError("this is the start of the run");
  if (run->unrepeatable().empty()) return absl::OkStatus();
  return absl::FailedPreconditionError("this run would not repeat, so it cannot go back: " +
                                       run->unrepeatable());
}

bool Debugger::State::IsAtLineStart() const {
  return vm::StartsLine(executable(), *run->frame()->routine->function, run->frame()->position());
}

Stop Debugger::State::Conclude(Reason reason, std::vector<Stop::Hit> hits) {
  culprit = nullptr;
  if (run->failed()) return {.reason = Reason::kFailed, .error = run->error()};
  if (run->result()) return {.reason = Reason::kFinished, .result = last_result = run->result()};
  if (hits.empty()) return {reason};
  const auto is_break = [](const Stop::Hit& hit) {
    return hit.breakpoint.kind == Breakpoint::Kind::kBreak;
  };
  if (run->previous() && std::ranges::none_of(hits, is_break)) {
    culprit = &run->frame()->routine->function->instructions[*run->previous()];
  }
  return {Reason::kBreakpoint, std::move(hits)};
}

Stop Debugger::State::Move(absl::FunctionRef<bool()> has_arrived) {
  ClearInterrupts();
  while (true) {
    run->Advance();
    std::vector<Stop::Hit> hits = triggers.Check(*run);
    triggers.CountHits(hits);
    if (!hits.empty() || run->failed() || run->result() || has_arrived())
      return Conclude(Reason::kArrived, std::move(hits));
    if (interrupts.load(std::memory_order_relaxed) > 0) return Conclude(Reason::kInterrupted, {});
  }
}

// From a culprit, the line that follows it may already have been reached.
Stop Debugger::State::MoveToLine(absl::FunctionRef<bool()> has_arrived) {
  return culprit != nullptr && has_arrived() ? Conclude(Reason::kArrived, {}) : Move(has_arrived);
}

absl::StatusOr<Stop> Debugger::State::Replay(int64_t time, absl::FunctionRef<void(bool)> note) {
  is_replaying = true;
  const absl::Cleanup restore = [&] { is_replaying = false; };
  LIMBER_RETURN_IF_ERROR(Begin());
  while (true) {
    std::vector<Stop::Hit> hits = triggers.Check(*run);
    note(!hits.empty());
    if (run->time() == time || run->failed() || run->result())
      return Conclude(Reason::kArrived, std::move(hits));
    if (interrupts.load(std::memory_order_relaxed) > 0) return Conclude(Reason::kInterrupted, {});
    run->Advance();
  }
}

absl::StatusOr<Stop> Debugger::State::Rewind(absl::FunctionRef<bool(bool)> is_goal) {
  LIMBER_RETURN_IF_ERROR(RequireRepeatable());
  int64_t goal = 0;
  LIMBER_ASSIGN_OR_RETURN(const Stop stop, Replay(run->time() - 1, [&](bool has_fired) {
                            if (is_goal(has_fired)) goal = run->time();
                          }));
  return stop.reason == Reason::kInterrupted || goal == run->time() ? stop : Replay(goal);
}

absl::StatusOr<Stop> Debugger::Start() {
  LIMBER_RETURN_IF_ERROR(state_->Begin());
  std::vector<Stop::Hit> hits = state_->triggers.Check(*state_->run);
  state_->triggers.CountHits(hits);
  if (!hits.empty() || state_->IsAtLineStart())
    return state_->Conclude(Reason::kArrived, std::move(hits));
  return state_->Move([&] { return state_->IsAtLineStart(); });
}

absl::StatusOr<Stop> Debugger::Run() {
  LIMBER_ASSIGN_OR_RETURN(Stop stop, Start());
  return stop.reason == Reason::kArrived ? Continue() : stop;
}

absl::StatusOr<Stop> Debugger::Continue() {
  LIMBER_RETURN_IF_ERROR(state_->RequireMovable());
  return state_->Move([] { return false; });
}

absl::StatusOr<Stop> Debugger::StepInstruction() {
  LIMBER_RETURN_IF_ERROR(state_->RequireMovable());
  return state_->Move([] { return true; });
}

absl::StatusOr<Stop> Debugger::Step() {
  LIMBER_RETURN_IF_ERROR(state_->RequireMovable());
  return state_->MoveToLine([&] { return state_->IsAtLineStart(); });
}

absl::StatusOr<Stop> Debugger::Next(int frame) {
  LIMBER_RETURN_IF_ERROR(state_->RequireMovable(frame));
  const vm::DebugRun& run = *state_->run;
  int depth = run.depth() - frame;
  int64_t entered = run.activation(depth).entered;
  return state_->MoveToLine([&] {
    if (run.depth() < depth) entered = run.activation(depth = run.depth()).entered;
    return run.depth() == depth && run.activation(depth).entered == entered &&
           state_->IsAtLineStart();
  });
}

absl::StatusOr<Stop> Debugger::Finish(int frame) {
  LIMBER_RETURN_IF_ERROR(state_->RequireMovable(frame));
  const vm::DebugRun& run = *state_->run;
  const int depth = run.depth() - frame;
  Stop stop = state_->Move([&] { return run.depth() < depth; });
  if (run.depth() < depth && run.returned() != nullptr) {
    stop.result = state_->last_result = run.returned()->Owned().value_or(Value());
    if (stop.hits.empty()) state_->culprit = &run.frame()->instruction() - 1;
  }
  return stop;
}

absl::StatusOr<Stop> Debugger::Until(std::string_view place, int frame) {
  LIMBER_RETURN_IF_ERROR(state_->RequireMovable(frame));
  const vm::DebugRun& run = *state_->run;
  const vm::Frame& start = *state_->FrameAt(frame);
  const int depth = start.depth;
  if (place.empty()) {
    // Going by position serves ONNX nodes too. A loop's next round starts earlier, and is passed.
    const vm::Routine* routine = start.routine;
    const int position = start.position();
    return state_->Move([&] {
      const vm::Frame& now = *run.frame();
      const bool is_past =
          now.depth == depth && now.routine == routine && now.position() > position;
      return now.depth < depth || (is_past && state_->IsAtLineStart());
    });
  }
  LIMBER_ASSIGN_OR_RETURN(const vm::Place goal,
                          vm::FindPlace(state_->executable(), *start.routine->function, place));
  return state_->Move([&] {
    const auto is_here = [&](const vm::Site& site) {
      return &site.instruction() == &run.frame()->instruction();
    };
    return run.depth() < depth || std::ranges::any_of(goal.sites, is_here);
  });
}

absl::StatusOr<Stop> Debugger::ReverseStepInstruction(int64_t count) {
  LIMBER_RETURN_IF_ERROR(state_->RequireRepeatable());
  if (count < 1) return Invalid("the count must be at least 1");
  LIMBER_ASSIGN_OR_RETURN(const Stop stop,
                          state_->Replay(std::max<int64_t>(state_->run->time() - count, 0)));
  return stop.reason == Reason::kBreakpoint ? state_->Conclude(Reason::kArrived, {}) : stop;
}

absl::StatusOr<Stop> Debugger::ReverseStep() {
  const int deepest = std::max(depth(), 1);
  LIMBER_ASSIGN_OR_RETURN(const Stop stop, state_->Rewind([&](bool) {
    return depth() > 0 && depth() <= deepest && state_->IsAtLineStart();
  }));
  return stop.reason == Reason::kBreakpoint ? state_->Conclude(Reason::kArrived, {}) : stop;
}

absl::StatusOr<Stop> Debugger::ReverseContinue() {
  return state_->Rewind([](bool has_fired) { return has_fired; });
}

}  // namespace limber
