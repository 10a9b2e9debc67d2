// Feeds the shell from files, a pipe or a terminal.
#ifndef LIMBER_TOOLS_DEBUGGER_INPUT_H_
#define LIMBER_TOOLS_DEBUGGER_INPUT_H_

#include <string>
#include <vector>

#include "tools/debugger/shell.h"

namespace limber::debugger {

inline constexpr char kPrompt[] = "(limber) ";

// Runs the commands of `files`, and then those of standard input, until one is `quit`. Meanwhile
// Ctrl-C interrupts the debugger. With `runs_first`, `run` comes before them all.
void ReadCommands(Shell& shell, const std::vector<std::string>& files, bool runs_first);

// terminal.cc. With line editing, history and completion.
void ReadFromTerminal(Shell& shell);

}  // namespace limber::debugger

#endif  // LIMBER_TOOLS_DEBUGGER_INPUT_H_
