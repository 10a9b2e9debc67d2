// limber opt: the program as a script, after the chosen passes.
#include "limber/compiler.h"
#include "tools/cli/commands.h"
#include "tools/cli/exported_program.h"
#include "tools/cli/model.h"
#include "tools/common/failure.h"

namespace limber::tools::cli {

void OptCommand(const Options& options) {
  RequireSource(options, "opt");
  std::vector<std::string> passes = options.passes;
  std::erase(passes, "");
  const CompileOptions compile = ReadCompileOptions(options);
  absl::PrintF("%s", OrFail(IsExportedProgram(options.model)
                                ? RunPasses(ReadExportedProgram(options.model), passes, compile)
                                : RunPasses(options.model, passes, compile)));
}

}  // namespace limber::tools::cli
