// limber serve and limber chat: each becomes a program of its own, which lies beside this one.
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>

#include "tools/cli/commands.h"
#include "tools/common/failure.h"

namespace limber::tools::cli {
namespace {

[[noreturn]] void Become(const char* name, char** arguments, const char* remedy) {
  std::string program = std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
  arguments[0] = program.data();
  execv(program.c_str(), arguments);
  Fail("cannot start %s: %s. %s", program, std::strerror(errno), remedy);
}

}  // namespace

void ServeCommand(char** arguments) {
  Become("limber-server", arguments, "`./dev build` makes it.");
}

void ChatCommand(char** arguments) {
  Become("limber-chat", arguments, "Use `./dev chat`, or the command of the Python package.");
}

}  // namespace limber::tools::cli
