// Shell: carries out the debugger's commands, a line at a time, and prints what they find.
#ifndef LIMBER_TOOLS_DEBUGGER_SHELL_H_
#define LIMBER_TOOLS_DEBUGGER_SHELL_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "limber/debugger.h"
#include "tools/debugger/listing.h"

namespace limber::debugger {

struct Shell {
  explicit Shell(const Subject& subject) : debugger(*subject.debugger), listing(subject) {}

  // A fault is printed, and the shell goes on.
  void Execute(std::string_view line);
  // What the last word of `line`, which may be empty, could become.
  std::vector<std::string> Complete(std::string_view line, std::string_view word) const;

  // The selected frame. It throws if nothing is running.
  FrameInfo Frame() const;

  Debugger& debugger;
  Listing listing;
  int frame = 0;
  bool has_started = false;
  bool has_quit = false;
  std::string repeated;  // What an empty line at a terminal does.
};

}  // namespace limber::debugger

#endif  // LIMBER_TOOLS_DEBUGGER_SHELL_H_
