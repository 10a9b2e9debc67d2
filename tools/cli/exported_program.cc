// Python hands the graph over as an .npz file in memory, so nothing is left behind on a disk.
#include "tools/cli/exported_program.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "tools/common/failure.h"
#include "tools/common/numpy_files.h"

namespace limber::tools::cli {

TorchGraph ReadExportedProgram(const std::string& path) {
  const int memory = memfd_create("graph", 0);
  if (memory < 0) Fail("%s: %s", path, std::strerror(errno));
  const absl::Cleanup closing = [&] { close(memory); };
  const std::string archive = absl::StrFormat("/proc/self/fd/%d", memory);
  const char* chosen = std::getenv("LIMBER_PYTHON");
  const char* python = chosen != nullptr ? chosen : "python3";
  // Unlike with -m, a file in the working folder cannot then take a package's place.
  constexpr char kProgram[] =
      "import sys; sys.path[:] = filter(None, sys.path); import limber.pytorch._file as f; "
      "f.main()";
  const char* arguments[] = {python, "-c", kProgram, path.c_str(), archive.c_str(), nullptr};
  // Standard output may be a protocol's.
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, python, &actions, nullptr, const_cast<char**>(arguments), environ);
  posix_spawn_file_actions_destroy(&actions);
  int status = 0;
  if (error != 0 || waitpid(child, &status, 0) < 0 || status != 0) {
    Fail(
        "%s: %s could not read it%s. That needs the packages limber-vm and torch. LIMBER_PYTHON "
        "names the Python to use.",
        path, python, error != 0 ? absl::StrFormat(" (%s)", std::strerror(error)) : "");
  }
  TorchGraph graph;
  for (auto& [name, tensor] : ReadNpz(archive)) {
    if (name.starts_with("weights/")) {
      graph.weights.push_back({name.substr(name.find('/') + 1), std::move(tensor)});
    } else {
      graph.text.assign(static_cast<const char*>(tensor.data()), tensor.byte_size());
    }
  }
  return graph;
}

}  // namespace limber::tools::cli
