// The table of commands, and what follows from it: abbreviations, help and completion.
#include "tools/debugger/shell.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "limber/suggestions.h"
#include "tools/debugger/commands.h"

namespace limber::debugger {
namespace {

// What an argument can be completed from.
enum class Names : uint8_t { kNothing, kValues, kPlaces, kKernels, kCommands };

struct Command {
  std::string_view name;  // One word or two.
  std::string_view alias;
  std::string_view usage;  // In brackets if it may be left out.
  Handler* run;
  std::string_view help;
  Names names = Names::kNothing;
  bool repeats = false;
};

Handler Help;

void Quit(Shell& shell, const std::string&) { shell.has_quit = true; }

// clang-format off
constexpr Command kCommands[] = {
    {"run", "r", "", Run, "Run from the start."},
    {"start", "", "", Start, "Run from the start to the first line."},
    {"continue", "c", "", Continue, "Go on until something stops the run.", {}, true},
    {"step", "s", "[N]", Step, "Run to the next line, into calls.", {}, true},
    {"next", "n", "[N]", Next, "Run to the next line, over calls.", {}, true},
    {"stepi", "si", "[N]", StepInstruction, "Run one instruction.", {}, true},
    {"finish", "fin", "", Finish, "Run until the function returns, and keep $result.", {}, true},
    {"until", "u", "[PLACE]", Until, "Run to a place, or past this line's loop.", Names::kPlaces},
    {"reverse-next", "rn", "[N]", ReverseNext, "Go back one line, over calls.", {}, true},
    {"reverse-stepi", "rsi", "[N]", ReverseStepInstruction, "Go back one instruction.", {}, true},
    {"reverse-continue", "rc", "", ReverseContinue, "Go back to the last breakpoint.", {}, true},
    {"break", "b", "[PLACE] [if EXPR]", Break, "Stop at a place.", Names::kPlaces},
    {"watch", "", "EXPR", Watch, "Stop when a value changes.", Names::kValues},
    {"catch nan", "", "", CatchNan, "Stop at the operator that gives a NaN."},
    {"catch inf", "", "", CatchInfinity, "Stop at the operator that gives an infinity."},
    {"delete", "d", "[N...]", Delete, "Delete these breakpoints, or all."},
    {"backtrace", "bt", "[N]", Backtrace, "Show the innermost frames."},
    {"frame", "f", "[N]", SelectFrame, "Select a frame, or show which is selected."},
    {"up", "", "[N]", Up, "Select the caller.", {}, true},
    {"down", "", "[N]", Down, "Select the callee.", {}, true},
    {"list", "l", "[PLACE]", List, "Show the source, or more of it.", Names::kPlaces, true},
    {"disassemble", "", "[FUNCTION]", Disassemble, "Show the bytecode.", Names::kPlaces},
    {"kernel", "", "NAME [asm]", ShowKernel, "Show a kernel's loops or assembly.", Names::kKernels},
    {"print", "p", "EXPR", PrintValue, "Show a value.", Names::kValues},
    {"stats", "", "EXPR", Statistics, "Show a tensor's range, mean and histogram.", Names::kValues},
    {"save", "", "EXPR FILE.npy", Save, "Write a value to a file.", Names::kValues},
    {"set", "", "EXPR = EXPR|FILE.npy", Set, "Change a value.", Names::kValues},
    {"info breakpoints", "", "", InfoBreakpoints, "List what stops the run."},
    {"info locals", "", "", InfoVariables, "List the frame's variables."},
    {"info node", "", "[PLACE]", InfoNode, "List an operator's operands.", Names::kPlaces},
    {"info registers", "", "", InfoRegisters, "List the frame's registers."},
    {"info shapes", "", "", InfoShapes, "List the symbols, and what bound each."},
    {"info memory", "", "", InfoMemory, "Show how much memory is in use."},
    {"help", "h", "[COMMAND]", Help, "Describe the commands.", Names::kCommands},
    {"quit", "q", "", Quit, "Leave."},
};
// clang-format on

constexpr std::string_view kPlaceHelp =
    "A PLACE is a function, LINE, FILE:LINE, ONNX node, kernel, builtin, *INSTRUCTION or\n"
    "*FUNCTION+INSTRUCTION. Put `function`, `node`, `kernel` or `builtin` before a name to "
    "choose.\n";
constexpr std::string_view kExpressionHelp =
    "An EXPR is as in Python and NumPy, such as x[0, ::2], x.shape or n > 64, over variables,\n"
    "symbols, weights and registers such as %3. Put an unusual name in double quotes.\n";

std::string FirstWord(const Command& command) { return SplitWord(std::string(command.name)).first; }

// The commands' first words, or the words that may follow `first`.
std::vector<std::string> Words(const std::string& first = "") {
  std::set<std::string> words;
  for (const Command& command : kCommands) {
    const auto [head, tail] = SplitWord(std::string(command.name));
    if (first.empty() || (head == first && !tail.empty()))
      words.insert(first.empty() ? head : tail);
  }
  return {words.begin(), words.end()};
}

std::vector<std::string> StartingWith(std::vector<std::string> words, std::string_view prefix) {
  std::erase_if(words, [&](const std::string& word) { return !word.starts_with(prefix); });
  return words;
}

// A word may be cut short, as long as no other starts alike.
std::string Expand(const std::string& word, const std::vector<std::string>& words,
                   const std::string& before) {
  const std::vector<std::string> matches = StartingWith(words, word);
  if (matches.size() == 1 || std::ranges::count(matches, word) > 0) return matches[0];
  if (matches.empty()) {
    const std::string suggestion = Suggestion(word, words);
    Fail("there is no command '%s%s'%s", before, word,
         suggestion.empty() ? "; try help" : suggestion);
  }
  Fail("'%s' could be %s", absl::StripTrailingAsciiWhitespace(before + word),
       absl::StrJoin(matches, ", ",
                     [&](std::string* out, const std::string& match) { *out += before + match; }));
}

std::string ExpandFirst(const std::string& word) {
  const auto* aliased = std::ranges::find(kCommands, word, &Command::alias);
  return aliased != std::end(kCommands) ? std::string(aliased->name) : Expand(word, Words(), "");
}

// The command that a line starts with, and its argument.
std::pair<const Command&, std::string> Parse(const std::string& line) {
  auto [name, argument] = SplitWord(line);
  name = ExpandFirst(name);
  if (const std::vector<std::string> topics = Words(name); !topics.empty()) {
    const auto [topic, rest] = SplitWord(argument);
    name += " " + Expand(topic, topics, name + " ");
    argument = rest;
  }
  return {*std::ranges::find(kCommands, name, &Command::name), argument};
}

std::string Synopsis(const Command& command) {
  return std::string(command.name) + (command.usage.empty() ? "" : " ") +
         std::string(command.usage);
}

void Help(Shell&, const std::string& argument) {
  const std::string wanted = argument.empty() ? "" : ExpandFirst(SplitWord(argument).first);
  tools::Rows rows;
  std::string usages;
  for (const Command& command : kCommands) {
    if (!wanted.empty() && FirstWord(command) != wanted) continue;
    rows.push_back({Synopsis(command), std::string(command.alias), std::string(command.help)});
    usages += command.usage;
  }
  Print(tools::TableText(rows, "lll"));
  if (usages.find("PLACE") != std::string::npos) Print(kPlaceHelp);
  if (usages.find("EXPR") != std::string::npos) Print(kExpressionHelp);
}

}  // namespace

std::pair<std::string, std::string> SplitWord(const std::string& text) {
  const absl::string_view trimmed = absl::StripAsciiWhitespace(text);
  const size_t end = std::min(trimmed.find_first_of(" \t"), trimmed.size());
  return {std::string(trimmed.substr(0, end)),
          std::string(absl::StripAsciiWhitespace(trimmed.substr(end)))};
}

int64_t ReadCount(const std::string& text, int64_t fallback, int64_t lowest) {
  int count = 0;
  if (text.empty()) return fallback;
  if (!absl::SimpleAtoi(text, &count) || count < lowest)
    Fail("expected a number from %d up, not '%s'", lowest, text);
  return count;
}

FrameInfo Shell::Frame() const {
  if (debugger.depth() == 0) Fail("the program is not running");
  return debugger.Backtrace(frame, 1)[0];
}

void Shell::Execute(std::string_view line) try {
  const std::string first = SplitWord(std::string(line)).first;
  if (first.empty() || first.starts_with('#')) return;
  repeated.clear();
  const auto [command, argument] = Parse(std::string(line));
  const bool needs_argument = !command.usage.empty() && !command.usage.starts_with('[');
  if (argument.empty() ? needs_argument : command.usage.empty())
    Fail("usage: %s", Synopsis(command));
  command.run(*this, argument);
  if (command.repeats) repeated = command.run == List ? command.name : line;
} catch (const tools::Failure& failure) {
  PrintError(failure.what());
}

std::vector<std::string> Shell::Complete(std::string_view line, std::string_view word) const try {
  const std::string before(line.substr(0, line.size() - word.size()));
  const auto [first, rest] = SplitWord(before);
  if (first.empty()) return StartingWith(Words(), word);
  if (auto topics = Words(ExpandFirst(first)); rest.empty() && !topics.empty())
    return StartingWith(std::move(topics), word);
  const bool is_in_condition = before.find(" if ") != std::string::npos;
  switch (is_in_condition ? Names::kValues : Parse(before).first.names) {
    case Names::kValues:
      return StartingWith(debugger.ValueNames(frame), word);
    case Names::kPlaces:
      return StartingWith(debugger.PlaceNames(), word);
    case Names::kKernels:
      return StartingWith(debugger.KernelNames(), word);
    case Names::kCommands:
      return StartingWith(Words(), word);
    case Names::kNothing:
      break;
  }
  return {};
} catch (const tools::Failure&) {
  return {};
}

}  // namespace limber::debugger
