// limber compile: source to a module file.
#include "tools/cli/commands.h"
#include "tools/cli/deferred_signals.h"
#include "tools/cli/model.h"
#include "tools/common/failure.h"

namespace limber::tools::cli {

void CompileCommand(const Options& options) {
  RequireSource(options, "compile");
  RequireSeparateOutput(options, options.output);
  const Module module = OpenModel(options);
  const DeferredSignals deferred;
  OrFail(module.Save(options.output));
}

}  // namespace limber::tools::cli
