// The commands that move, and the report of where they stopped.
#include <algorithm>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "tools/debugger/commands.h"

namespace limber::debugger {
namespace {

using Reason = Stop::Reason;

enum class Grain : uint8_t { kLine, kInstruction };

void ReportCause(const Stop& stop) {
  if (stop.reason == Reason::kInterrupted) Print("Interrupted.\n", Style::kHeading);
  if (stop.reason == Reason::kFinished) Print("The call has finished.\n", Style::kHeading);
  if (stop.reason == Reason::kFailed) {
    Print("The call failed: ", Style::kError);
    Print(absl::StrCat(stop.error.message(), "\n"));
  }
  for (const auto& [breakpoint, detail] : stop.hits) {
    const bool is_watch = breakpoint.kind == Breakpoint::Kind::kWatch;
    Print(Title(breakpoint), Style::kHeading);
    if (is_watch) Print(": " + breakpoint.subject + "\n" + detail + "\n");
    if (!is_watch) Print(detail.empty() ? ", " : ": " + detail + "\n");
  }
  if (stop.result) ShowValue("$result", *stop.result);
}

// Names the function, unless a step has only gone on within it.
void Report(Shell& shell, const Stop& stop, Grain grain, bool has_left_frame = true) {
  shell.has_started = true;
  shell.frame = 0;
  shell.listing.Forget();
  ReportCause(stop);
  if (shell.debugger.depth() == 0) return;
  const FrameInfo frame = shell.Frame();
  if (has_left_frame || stop.reason != Reason::kArrived)
    Print(FrameText(frame) + "\n", Style::kPlace);
  shell.listing.ShowLine(frame.location);
  if (grain == Grain::kLine) return;
  Print(absl::StrFormat("=> %3d  %s\n", frame.instruction,
                        OrFail(shell.debugger.Disassemble(""))[frame.instruction].text));
}

// The first step of a session starts the program.
void Repeat(Shell& shell, const std::string& argument, Grain grain,
            absl::FunctionRef<absl::StatusOr<Stop>()> move) {
  const auto position = [&] {
    const std::vector<FrameInfo> top = shell.debugger.Backtrace(0, 1);
    return top.empty()
               ? ""
               : absl::StrCat(shell.debugger.depth(), " ", top[0].tail_calls, top[0].function);
  };
  const std::string before = position();
  Stop stop;
  for (int64_t left = ReadCount(argument); left > 0 && stop.reason == Reason::kArrived; --left) {
    stop = OrFail(shell.has_started ? move() : shell.debugger.Start());
    shell.has_started = true;
    shell.frame = 0;
  }
  Report(shell, stop, grain, position() != before);
}

}  // namespace

void Run(Shell& shell, const std::string&) {
  Report(shell, OrFail(shell.debugger.Run()), Grain::kLine);
}

void Start(Shell& shell, const std::string&) {
  Report(shell, OrFail(shell.debugger.Start()), Grain::kLine);
}

void Continue(Shell& shell, const std::string&) {
  Report(shell, OrFail(shell.debugger.Continue()), Grain::kLine);
}

void Step(Shell& shell, const std::string& argument) {
  Repeat(shell, argument, Grain::kLine, [&] { return shell.debugger.Step(); });
}

void Next(Shell& shell, const std::string& argument) {
  Repeat(shell, argument, Grain::kLine, [&] { return shell.debugger.Next(shell.frame); });
}

void StepInstruction(Shell& shell, const std::string& argument) {
  Repeat(shell, argument, Grain::kInstruction, [&] { return shell.debugger.StepInstruction(); });
}

void Finish(Shell& shell, const std::string&) {
  Report(shell, OrFail(shell.debugger.Finish(shell.frame)), Grain::kLine);
}

void Until(Shell& shell, const std::string& argument) {
  Report(shell, OrFail(shell.debugger.Until(argument, shell.frame)), Grain::kLine);
}

void ReverseNext(Shell& shell, const std::string& argument) {
  Stop stop;
  for (int64_t left = ReadCount(argument); left > 0 && stop.reason == Reason::kArrived; --left)
    stop = OrFail(shell.debugger.ReverseStep());
  Report(shell, stop, Grain::kLine);
}

void ReverseStepInstruction(Shell& shell, const std::string& argument) {
  Report(shell, OrFail(shell.debugger.ReverseStepInstruction(ReadCount(argument))),
         Grain::kInstruction);
}

void ReverseContinue(Shell& shell, const std::string&) {
  const Stop stop = OrFail(shell.debugger.ReverseContinue());
  if (stop.reason == Reason::kArrived) Print("Back at the start.\n", Style::kHeading);
  Report(shell, stop, Grain::kLine);
}

}  // namespace limber::debugger
