// The commands that choose where a run stops.
#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "tools/debugger/commands.h"

namespace limber::debugger {
namespace {

std::string Target(const Breakpoint& breakpoint) {
  return breakpoint.subject + (breakpoint.condition.empty() ? "" : " if " + breakpoint.condition);
}

void Announce(const Breakpoint& breakpoint) {
  Print(Title(breakpoint) + ": " + Target(breakpoint) + "\n");
}

}  // namespace

std::string Title(const Breakpoint& breakpoint) {
  using Kind = Breakpoint::Kind;
  const char* kind = breakpoint.kind == Kind::kBreak   ? "Break"
                     : breakpoint.kind == Kind::kWatch ? "Watch"
                                                       : "Catch";
  return absl::StrCat(kind, "point ", breakpoint.number);
}

void Break(Shell& shell, const std::string& argument) {
  const std::string padded = " " + argument + " ";
  const size_t word = padded.find(" if ");
  std::string place(absl::StripAsciiWhitespace(padded.substr(0, word)));
  const std::string condition(
      word == std::string::npos ? "" : absl::StripAsciiWhitespace(padded.substr(word + 4)));
  if (word != std::string::npos && condition.empty()) Fail("expected a condition after 'if'");
  if (place.empty()) place = absl::StrCat("*", shell.Frame().instruction);
  Announce(OrFail(shell.debugger.Break(place, condition, shell.frame)));
}

void Watch(Shell& shell, const std::string& argument) {
  Announce(OrFail(shell.debugger.Watch(argument, shell.frame)));
}

void CatchNan(Shell& shell, const std::string&) { Announce(shell.debugger.CatchNan()); }

void CatchInfinity(Shell& shell, const std::string&) { Announce(shell.debugger.CatchInfinity()); }

void Delete(Shell& shell, const std::string& argument) {
  std::set<int> numbers;
  for (const Breakpoint& breakpoint : shell.debugger.breakpoints()) {
    if (argument.empty()) numbers.insert(breakpoint.number);
  }
  for (const absl::string_view word : absl::StrSplit(argument, ' ', absl::SkipEmpty())) {
    numbers.insert(static_cast<int>(ReadCount(std::string(word))));
  }
  absl::Status refusal;
  for (const int number : numbers) refusal.Update(shell.debugger.Delete(number));
  OrFail(refusal);
}

void InfoBreakpoints(Shell& shell, const std::string&) {
  tools::Rows rows;
  for (const Breakpoint& breakpoint : shell.debugger.breakpoints()) {
    rows.push_back(
        {Title(breakpoint), Target(breakpoint), absl::StrCat("hits: ", breakpoint.hits)});
  }
  Print(rows.empty() ? "There are no breakpoints.\n" : tools::TableText(rows, "lll"));
}

}  // namespace limber::debugger
