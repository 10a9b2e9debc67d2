// limber opt: the program as a script, after the chosen passes.
#include "limber/compiler.h"
#include "tools/cli/commands.h"
#include "tools/cli/model.h"
#include "tools/common/failure.h"

namespace limber::tools::cli {

void OptCommand(const Options& options) {
  RequireSource(options, "opt");
  std::vector<std::string> passes = options.passes;
  std::erase(passes, "");
  absl::PrintF("%s", OrFail(RunPasses(options.model, passes, ReadCompileOptions(options))));
}

}  // namespace limber::tools::cli
