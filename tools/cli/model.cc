// Tells modules from source, and opens either.
#include "tools/cli/model.h"

#include <filesystem>
#include <optional>

#include "limber/compiler.h"
#include "tools/cli/deferred_signals.h"
#include "tools/cli/exported_program.h"
#include "tools/cli/progress.h"
#include "tools/common/failure.h"
#include "tools/common/numpy_files.h"

namespace limber::tools::cli {
namespace {

// A record may name any file, but only one beside it is read.
std::string BesideReplay(const Options& options, const std::string& name) {
  return std::filesystem::path(options.replay_file)
      .replace_filename(std::filesystem::path(name).filename());
}

}  // namespace

void ApplyReplay(Options& options) {
  const Replay& replay = options.replay.emplace(ReadReplay(options.replay_file));
  if (options.function.empty()) options.function = replay.function;
  if (!options.model.empty()) return;
  options.model = BesideReplay(options, replay.module_file);
  if (!std::filesystem::is_regular_file(options.model)) {
    Fail("%s: its module, %s, is not there; give version %s of the model '%s' as MODEL",
         options.replay_file, options.model, replay.version, replay.model);
  }
}

std::string KeptScript(const Options& options) {
  if (!options.replay || options.replay->script_file.empty() ||
      options.model != BesideReplay(options, options.replay->module_file))
    return "";
  return BesideReplay(options, options.replay->script_file);
}

// Going by the name as well gets a damaged module an error about modules, not about syntax.
bool IsModule(const std::string& path) {
  return path.ends_with(".lmb") || Module::IsModuleFile(path);
}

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
  if (IsExportedProgram(options.model))
    return OrFail(CompileTorch(ReadExportedProgram(options.model), compile));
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
    Fail("%s: %s needs a script or a model, not a compiled module", options.model, user);
  }
}

void RequireSeparateOutput(const Options& options, const std::string& output) {
  std::error_code missing;
  if (!std::filesystem::exists(output, missing)) return;
  // If they cannot be listed, opening the model fails too, and says why.
  for (const std::string& path : SourceFiles(options.model).value_or(std::vector{options.model})) {
    if (std::filesystem::equivalent(path, output, missing)) {
      Fail("%s: the output would replace the model", output);
    }
  }
  if (std::filesystem::equivalent(options.params_file, output, missing)) {
    Fail("%s: the output would replace the weights", output);
  }
  if (std::filesystem::equivalent(options.replay_file, output, missing)) {
    Fail("%s: the output would replace the request", output);
  }
}

}  // namespace limber::tools::cli
