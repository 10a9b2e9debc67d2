// limber debug: opens the model, and hands it to the shell.
#include "limber/debugger.h"
#include "tools/cli/commands.h"
#include "tools/cli/inputs.h"
#include "tools/cli/model.h"
#include "tools/debugger/input.h"
#include "tools/debugger/shell.h"

namespace limber::tools::cli {

void DebugCommand(const Options& given) {
  Options options = given;
  options.compile.debug = !options.optimize;
  const EntryPoint function = OpenFunction(options);
  Debugger debugger(function, ReadInputs(function.signature(), options),
                    {.threads = options.threads});
  debugger::Shell shell(debugger, options.model);
  debugger::ReadCommands(shell, options.command_files);
}

}  // namespace limber::tools::cli
