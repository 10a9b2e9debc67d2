// limber serve: becomes the server, which is a program of its own beside this one.
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>

#include "tools/cli/commands.h"
#include "tools/common/failure.h"

namespace limber::tools::cli {

void ServeCommand(char** arguments) {
  std::string server =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("limber-server");
  arguments[0] = server.data();
  execv(server.c_str(), arguments);
  Fail("cannot start %s: %s. `./dev build` makes it; the Python package does not include it.",
       server, std::strerror(errno));
}

}  // namespace limber::tools::cli
