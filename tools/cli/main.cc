// The `limber` program.
#include <csignal>

#include "tools/cli/commands.h"

int main(int argc, char** argv) {
  // A closed pipe or a file size limit then shows as a failed write.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  return limber::tools::cli::RunCommandLine(argc, argv);
}
