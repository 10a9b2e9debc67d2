// The commands, one per file, and their options. The commands throw Failure.
#ifndef LIMBER_TOOLS_CLI_COMMANDS_H_
#define LIMBER_TOOLS_CLI_COMMANDS_H_

#include <optional>
#include <string>
#include <vector>

#include "limber/compile_options.h"
#include "limber/virtual_machine.h"
#include "tools/common/replay.h"

namespace limber::tools::cli {

struct Options {
  std::string model;
  std::string output;
  CompileOptions compile;  // Without the weights, which are read only when they are needed.
  std::string params_file;
  std::vector<std::string> externs;
  std::string source_option;  // One that was given and that a compiled module cannot honour.

  std::string function;  // If empty: the only public function, or else main.
  std::vector<std::string> inputs;
  std::string inputs_file;
  std::string replay_file;
  std::optional<Replay> replay;  // What that holds.
  int threads = 0;
  bool publishes_kernels = false;

  bool json = false;
  bool bytecode = false;
  bool device_code = false;
  std::vector<std::string> passes;
  bool optimize = false;
  std::vector<std::string> command_files;
  bool speaks_dap = false;
  std::string page;  // For `profile --html`.

  std::string other_model;
  std::string expected_file;
  double relative_tolerance = 1e-3;
  double absolute_tolerance = 1e-4;

  MachineOptions machine() const {
    return {.threads = threads, .memory_limit = replay ? replay->memory_limit : 0};
  }
};

// `options` with more arguments of `limber debug` applied to it.
Options WithDebugArguments(Options options, std::vector<std::string> arguments);

// Parses the arguments, runs their command, reports any fault, and gives the exit status.
int RunCommandLine(int argc, char** argv);

void CompileCommand(const Options& options);
void RunCommand(const Options& options);
void BenchCommand(const Options& options);
void ProfileCommand(const Options& options);
void DebugCommand(const Options& options);
void CompareCommand(const Options& options);
void InspectCommand(const Options& options);
void OptCommand(const Options& options);
// `arguments` ends in null, and starts with the command's name.
[[noreturn]] void ServeCommand(char** arguments);
[[noreturn]] void ChatCommand(char** arguments);

}  // namespace limber::tools::cli

#endif  // LIMBER_TOOLS_CLI_COMMANDS_H_
