// limber run: one call, with its results printed or saved.

#include "limber/elements.h"
#include "limber/virtual_machine.h"
#include "tools/cli/commands.h"
#include "tools/cli/deferred_signals.h"
#include "tools/cli/inputs.h"
#include "tools/cli/model.h"
#include "tools/cli/results.h"
#include "tools/common/failure.h"
#include "tools/common/numpy_files.h"

namespace limber::tools::cli {

void RunCommand(const Options& options) {
  RequireSeparateOutput(options, options.output);
  const EntryPoint function = OpenFunction(options);
  const std::vector<Value> arguments = ReadInputs(function.signature(), options);
  VirtualMachine machine(options.machine());
  const std::vector<Result> results =
      NamedResults(OrFail(machine.Call(function, arguments)), function.signature());

  std::vector<NamedArray> arrays;
  for (const Result& result : results) {
    if (!options.output.empty()) {
      arrays.push_back({result.name, About(result.name, [&] {
                          return AsArray(result.value, result.declared_dtype);
                        })});
      continue;
    }
    absl::PrintF("%s: %s\n", result.name, Describe(result.value));
    if (result.value.is_tensor() || result.value.is_strings())
      absl::PrintF("%s\n", FormatElements(result.value));
  }
  if (options.output.empty()) return;
  const DeferredSignals deferred;
  WriteNpz(options.output, arrays);
}

}  // namespace limber::tools::cli
