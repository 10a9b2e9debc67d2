// Commands that are not typed are echoed, so that the output reads as a transcript.
#include "tools/debugger/input.h"

#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <fstream>
#include <iostream>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "tools/common/failure.h"
#include "tools/debugger/output.h"

namespace limber::debugger {
namespace {

Debugger* interrupted = nullptr;

void ReadFromStream(Shell& shell, std::istream& stream) {
  for (std::string line;
       !shell.has_quit && std::fflush(stdout) == 0 && std::getline(stream, line);) {
    const std::string command(absl::StripAsciiWhitespace(absl::StripPrefix(line, "\xEF\xBB\xBF")));
    if (!command.empty()) Print(kPrompt + command + "\n");
    shell.Execute(command);
  }
}

}  // namespace

void ReadCommands(Shell& shell, const std::vector<std::string>& files, bool runs_first) {
  interrupted = &shell.debugger;
  const auto previous = std::signal(SIGINT, [](int) { interrupted->Interrupt(); });
  const absl::Cleanup restore = [&] { std::signal(SIGINT, previous); };
  if (runs_first) shell.Execute("run");
  for (const std::string& path : files) {
    std::ifstream file(path);
    ReadFromStream(shell, file);
    if (!file.is_open() || file.bad())
      tools::Fail("%s: cannot read: %s", path, std::strerror(errno));
  }
  if (isatty(STDIN_FILENO) == 0) return ReadFromStream(shell, std::cin);
  if (!shell.has_quit) ReadFromTerminal(shell);
}

}  // namespace limber::debugger
