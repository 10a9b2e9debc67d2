// Tells modules from source, and opens either.
#include "tools/cli/model.h"

#include <filesystem>
#include <optional>

#include "limber/compiler.h"
#include "tools/cli/deferred_signals.h"
#include "tools/cli/progress.h"
#include "tools/common/failure.h"
#include "tools/common/numpy_files.h"

namespace limber::tools::cli {
namespace {

// Going by the name as well gets a damaged module an error about modules, not about syntax.
bool IsModule(const std::string& path) {
  return path.ends_with(".lmb") || Module::IsModuleFile(path);
}

}  // namespace

CompileOptions ReadCompileOptions(const Options& options) {
  CompileOptions compile = options.compile;
  if (options.params_file.empty()) return compile;
  std::vector<Weight>& weights = compile.weights.emplace();
  for (auto& [name, tensor] : ReadNpz(options.params_file))
    weights.push_back({std::move(name), std::move(tensor)});
  return compile;
}

Module OpenModel(const Options& options) {
  if (!options.source_option.empty()) RequireSource(options, options.source_option.c_str());
  BuiltinTable builtins = StandardBuiltins();
  for (const std::string& name : options.externs) {
    builtins.push_back(PackedFunction(name, [name](const Arguments&) {
      return absl::UnimplementedError(name + " runs only in a program that provides it");
    }));
  }
  if (IsModule(options.model))
    return OrFail(Module::Load(options.model, {.builtins = builtins, .open_device = false}));
  CompileOptions compile = ReadCompileOptions(options);
  std::optional<DeferredSignals> deferred;
  if (!compile.dump_ir_directory.empty()) deferred.emplace();
  ProgressLine line(options.model);
  compile.progress = [&](std::string_view step, double share) { line.Show(step, share); };
  return OrFail(CompileFile(options.model, compile, builtins));
}

EntryPoint OpenFunction(const Options& options) {
  const Module module = OpenModel(options);
  OrFail(module.OpenDevice());
  if (options.publishes_kernels) OrFail(module.PublishKernels());
  if (!options.function.empty()) return OrFail(module.Find(options.function));
  const std::vector<EntryPoint> all = module.entry_points();
  return all.size() == 1 ? all[0] : OrFail(module.Find("main"));
}

void RequireSource(const Options& options, const char* user) {
  if (IsModule(options.model)) {
    Fail("%s: %s needs a script or an ONNX file, not a compiled module", options.model, user);
  }
}

void RequireSeparateOutput(const Options& options) {
  std::error_code missing;
  if (!std::filesystem::exists(options.output, missing)) return;
  // If they cannot be listed, opening the model fails too, and says why.
  for (const std::string& path : SourceFiles(options.model).value_or(std::vector{options.model})) {
    if (std::filesystem::equivalent(path, options.output, missing)) {
      Fail("%s: the output would replace the model", options.output);
    }
  }
  if (std::filesystem::equivalent(options.params_file, options.output, missing)) {
    Fail("%s: the output would replace the weights", options.output);
  }
}

}  // namespace limber::tools::cli
