// limber debug: opens the model, and hands it to the shell or to an editor.
#include <memory>
#include <utility>

#include "limber/debugger.h"
#include "tools/cli/commands.h"
#include "tools/cli/inputs.h"
#include "tools/cli/model.h"
#include "tools/debugger/dap/adapter.h"
#include "tools/debugger/input.h"
#include "tools/debugger/output.h"
#include "tools/debugger/shell.h"

namespace limber::tools::cli {
namespace {

debugger::Subject OpenSubject(Options options, debugger::dap::Printer print = nullptr) {
  options.compile.debug = !options.optimize;
  const EntryPoint function = OpenFunction(options);
  MachineOptions machine = options.machine();
  machine.print = std::move(print);
  return {std::make_unique<Debugger>(function, ReadInputs(function.signature(), options), machine),
          options.model, KeptScript(options)};
}

}  // namespace

void DebugCommand(const Options& options) {
  if (options.speaks_dap) {
    return debugger::dap::Serve(
        [&](std::vector<std::string> arguments, debugger::dap::Printer print) {
          return OpenSubject(WithDebugArguments(options, std::move(arguments)), std::move(print));
        });
  }
  const debugger::Subject subject = OpenSubject(options);
  debugger::Shell shell(subject);
  if (options.replay) {
    debugger::Print("Replaying a request to version " + options.replay->version + " of " +
                    options.replay->model + ".\n");
  }
  debugger::ReadCommands(shell, options.command_files, /*runs_first=*/options.replay.has_value());
}

}  // namespace limber::tools::cli
