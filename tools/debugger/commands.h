// The shell's commands. Each takes the rest of its line, and throws tools::Failure.
#ifndef LIMBER_TOOLS_DEBUGGER_COMMANDS_H_
#define LIMBER_TOOLS_DEBUGGER_COMMANDS_H_

#include <cstdint>
#include <string>
#include <utility>

#include "tools/common/failure.h"
#include "tools/common/text.h"
#include "tools/debugger/output.h"
#include "tools/debugger/shell.h"

namespace limber::debugger {

using tools::Fail;
using tools::OrFail;

using Handler = void(Shell& shell, const std::string& argument);

// moving.cc
Handler Run, Start, Continue, Step, Next, StepInstruction, Finish, Until, ReverseNext,
    ReverseStepInstruction, ReverseContinue;

// stopping.cc
Handler Break, Watch, CatchNan, CatchInfinity, Delete, InfoBreakpoints;

// frames.cc
Handler Backtrace, SelectFrame, Up, Down, List, Disassemble, ShowKernel;

// values.cc
Handler PrintValue, Save, Set, InfoVariables, InfoNode, InfoRegisters, InfoShapes, InfoMemory;

// statistics.cc
Handler Statistics;

// A number, or what any other value is.
std::string OneLine(const Value& value);
// "name = value", with a tensor's elements and a tuple's items.
void ShowValue(const std::string& name, const Value& value);
// "main at model.py:7".
std::string FrameText(const FrameInfo& frame);
// "Breakpoint 2".
std::string Title(const Breakpoint& breakpoint);

// The first word, and the rest.
std::pair<std::string, std::string> SplitWord(const std::string& text);
// A number that is at least `lowest`, or `fallback` if `text` is empty.
int64_t ReadCount(const std::string& text, int64_t fallback = 1, int64_t lowest = 1);

}  // namespace limber::debugger

#endif  // LIMBER_TOOLS_DEBUGGER_COMMANDS_H_
