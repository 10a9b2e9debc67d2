// The commands that show frames and their code.
#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "tools/debugger/commands.h"

namespace limber::debugger {
namespace {

constexpr int kDefaultFrames = 20;
// A longer function is shown only near its current instruction, unless it is asked for by name.
constexpr int kMostInstructions = 60;

void ShowFrame(int number, const FrameInfo& frame) {
  Print(absl::StrFormat("#%-2d ", number));
  Print(FrameText(frame) + "\n", Style::kPlace);
}

void Select(Shell& shell, int64_t number) {
  shell.Frame();
  if (number < 0 || number >= shell.debugger.depth()) {
    Fail("there is no frame %d; the outermost is %d", number, shell.debugger.depth() - 1);
  }
  shell.frame = static_cast<int>(number);
  shell.listing.Forget();
  ShowFrame(shell.frame, shell.Frame());
  shell.listing.ShowLine(shell.Frame().location);
}

}  // namespace

std::string FrameText(const FrameInfo& frame) {
  const std::string line = LineText(frame.location);
  const std::string& layer = frame.location.layer;
  return frame.function + (line.empty() ? "" : " at " + line) +
         (layer.empty() ? "" : ", in " + layer);
}

void Backtrace(Shell& shell, const std::string& argument) {
  shell.Frame();
  int number = 0;
  for (const FrameInfo& frame :
       shell.debugger.Backtrace(0, static_cast<int>(ReadCount(argument, kDefaultFrames)))) {
    ShowFrame(number++, frame);
    for (auto caller = frame.callers.rbegin(); caller != frame.callers.rend(); ++caller)
      Print("    called from " + LineText(*caller) + "\n", Style::kFaint);
    if (!frame.kernel.empty()) {
      Print("    in kernel " + frame.kernel + ", called at " +
                LineText(frame.kernel_call_location) + "\n",
            Style::kFaint);
    }
    if (frame.tail_calls == 0) continue;
    const std::string count = frame.tail_calls == 1
                                  ? "a tail call"
                                  : absl::StrCat(frame.tail_calls, " tail calls, the last");
    Print(absl::StrCat("    by ", count, " from ",
                       FrameText({frame.tail_caller, 0, frame.tail_call_location}), "\n"),
          Style::kFaint);
  }
  if (number < shell.debugger.depth())
    Print(absl::StrCat("... and ", shell.debugger.depth() - number, " more\n"));
}

void SelectFrame(Shell& shell, const std::string& argument) {
  Select(shell, ReadCount(argument, shell.frame, 0));
}

void Up(Shell& shell, const std::string& argument) {
  Select(shell, shell.frame + ReadCount(argument));
}

void Down(Shell& shell, const std::string& argument) {
  Select(shell, shell.frame - ReadCount(argument));
}

void List(Shell& shell, const std::string& argument) {
  const std::vector<ListedInstruction> code = OrFail(shell.debugger.Disassemble("", shell.frame));
  const SourceLocation current =
      shell.debugger.depth() > 0 ? shell.Frame().location : SourceLocation();
  const auto is_known = [](const ListedInstruction& listed) {
    return !listed.location.source.empty();
  };
  const auto first = std::ranges::find_if(code, is_known);
  std::optional<SourceLocation> centre;
  if (int line = 0; absl::SimpleAtoi(argument, &line) && line > 0 && first != code.end() &&
                    first->location.line > 0) {
    centre = {first->location.source, line};
  } else if (!argument.empty()) {
    centre = OrFail(shell.debugger.Locate(argument, shell.frame));
  } else if (!shell.listing.can_go_on()) {
    centre = current.source.empty() && first != code.end() ? first->location : current;
  }
  shell.listing.ShowAround(centre, current, code);
}

void Disassemble(Shell& shell, const std::string& argument) {
  const std::vector<ListedInstruction> code =
      OrFail(shell.debugger.Disassemble(argument, shell.frame));
  const int size = static_cast<int>(code.size());
  const bool is_current =
      shell.debugger.depth() > 0 && (argument.empty() || argument == shell.Frame().function);
  const int current = is_current ? shell.Frame().instruction : -1;
  const int count = argument.empty() && is_current ? std::min(size, kMostInstructions) : size;
  const int first = std::clamp(current - count / 2, 0, size - count);
  for (int i = first; i < first + count; ++i) {
    if (i == first || LineText(code[i].location) != LineText(code[i - 1].location))
      shell.listing.ShowLine(code[i].location);
    Print(absl::StrFormat("%s %3d  %s\n", i == current ? "=>" : "  ", i, code[i].text),
          i == current ? Style::kHeading : Style::kPlain);
  }
  if (count < size)
    Print(absl::StrCat("`disassemble ", shell.Frame().function, "` shows all ", size,
                       " instructions.\n"),
          Style::kFaint);
}

void ShowKernel(Shell& shell, const std::string& argument) {
  const auto [name, form] = SplitWord(argument);
  if (!form.empty() && form != "asm") Fail("usage: kernel NAME [asm]");
  Print(OrFail(form.empty() ? shell.debugger.KernelLoops(name)
                            : shell.debugger.KernelAssembly(name)));
}

}  // namespace limber::debugger
