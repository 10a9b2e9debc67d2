// Each file's fingerprint is taken before it is read and checked afterwards, so that a model is
// never made from parts of two copies.
#include "tools/server/repository/loader.h"

#include <algorithm>
#include <fstream>
#include <sstream>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "limber/compiler.h"
#include "tools/common/numpy_files.h"
#include "tools/server/protocol/errors.h"
#include "tools/server/protocol/quoting.h"
#include "tools/server/repository/model_config.h"

namespace limber::server {
namespace {

namespace fs = std::filesystem;

class Load {
 public:
  Load(const Folder& folder, Loaded& loaded) : folder_(folder), loaded_(loaded) {}

  std::string Use(const Path& path) {
    loaded_.files.push_back(path);
    loaded_.fingerprint += Fingerprint({path});
    folder_.RequireReadable(path);
    return path;
  }

  inference::Config Config(const Path& path) {
    if (path.empty()) return {};
    inference::Config config = ReadConfig(Use(path));
    if (const std::set<std::string> unused = UnusedFields(config); !unused.empty()) {
      loaded_.notes.push_back(absl::StrFormat("has tuning in %s with no effect here: %s",
                                              kConfigFile, absl::StrJoin(unused, ", ")));
    }
    return config;
  }

  // One line for each class.
  std::map<std::string, std::vector<std::string>> Labels(const Path& path,
                                                         const inference::Config& config) {
    std::map<std::string, std::vector<std::string>> labels;
    for (const inference::Output& output : config.output()) {
      if (output.label_filename().empty()) continue;
      const Path file = Use(path.parent_path() / output.label_filename());
      if (!Exists(file)) {
        loaded_.notes.push_back(
            absl::StrFormat("has no labels, since %s is missing", Quoted(file.string())));
        continue;
      }
      std::istringstream text(Within(file, [&] { return ReadText(file); }));
      for (std::string line; std::getline(text, line);)
        labels[output.name()].emplace_back(absl::StripSuffix(line, "\r"));
    }
    return labels;
  }

  // A model is as new as the newest of its files, its external data among them.
  const Candidate& Newest(const std::vector<Candidate>& candidates) {
    const Candidate* newest = nullptr;
    fs::file_time_type newest_time;
    absl::Status listed;
    for (const Candidate& candidate : candidates) {
      const absl::StatusOr<std::vector<std::string>> files = UseFilesOf(candidate.model);
      fs::file_time_type time = fs::last_write_time(candidate.model);
      for (const std::string& file : files.value_or(std::vector<std::string>())) {
        std::error_code ignored;  // Compiling names a file that is missing.
        time = std::max(time, fs::last_write_time(file, ignored));
      }
      if (newest != nullptr && time <= newest_time) continue;
      newest = &candidate;
      newest_time = time;
      listed = files.status();
    }
    if (!listed.ok()) throw Refusal{listed};
    for (const Candidate& other : candidates) {
      if (&other == newest) continue;
      loaded_.notes.push_back(absl::StrFormat("comes from %s, since %s is no newer",
                                              Quoted(newest->model.string()),
                                              Quoted(other.model.string())));
    }
    return *newest;
  }

  Module Open(const Candidate& source, const Settings& settings) {
    if (source.model.extension() == ".lmb") {
      if (!settings.params.empty()) Refuse("%s: params needs a script", source.settings.string());
      if (!settings.target.empty())
        Refuse("%s: a module has its target already", source.settings.string());
      if (!settings.quantize.empty())
        Refuse("%s: a module is compiled already, so it cannot be quantized",
               source.settings.string());
      return OrRefuse(Module::Load(source.model));
    }
    if (source.model.extension() != ".onnx" && source.model.extension() != ".py")
      Refuse("%s: a model's file must end in .lmb, .onnx or .py", source.model.string());
    CompileOptions options = {.dimensions = settings.dimensions, .quantize = settings.quantize};
    if (!settings.target.empty()) options.target = settings.target;
    if (!settings.params.empty()) {
      options.weights.emplace();
      for (auto& [name, tensor] :
           tools::ReadNpz(Use(source.settings.parent_path() / settings.params))) {
        options.weights->push_back({std::move(name), std::move(tensor)});
      }
    }
    Module module = OrRefuse(ModuleCache().CompileFile(source.model, options));
    const absl::Status opened = module.OpenDevice();
    return OrRefuse(opened.ok() ? absl::StatusOr<Module>(module) : opened);
  }

 private:
  absl::StatusOr<std::vector<std::string>> UseFilesOf(const Path& model) {
    Use(model);
    if (model.extension() != ".onnx") return std::vector<std::string>();
    absl::StatusOr<std::vector<std::string>> files = SourceFiles(model);
    for (const std::string& file : files.value_or(std::vector<std::string>())) Use(file);
    return files;
  }

  const Folder& folder_;
  Loaded& loaded_;
};

// The compiler checks these names for a source.
void CheckDimensionNames(const Model& model) {
  for (const auto& entry : model.settings().dimensions) {
    const auto has_it = [&](const Port& port) {
      return port.type.dimensions &&
             std::ranges::count(*port.type.dimensions, entry.first, &Dimension::text) > 0;
    };
    if (entry.second.is_untied)
      Refuse("dimensions: only an ONNX file's '%s' can be untied", entry.first);
    if (std::ranges::none_of(model.interface().inputs(), has_it))
      Refuse("dimensions: no input has '%s'", entry.first);
  }
}

}  // namespace

Loaded Loader::Load(const Identity& identity, const Source& source) const {
  Loaded loaded;
  server::Load load(folder, loaded);
  loaded.model = Attempt([&] {
    if (!source.problem.ok()) throw Refusal{source.problem};
    const inference::Config config = load.Config(source.config);
    const Candidate& chosen = load.Newest(source.candidates);
    load.Use(chosen.settings);
    Settings settings =
        ReadSettings(Exists(chosen.settings) ? chosen.settings : "", config, options);
    Parts parts = {load.Open(chosen, settings), config, std::move(settings),
                   load.Labels(source.config, config)};
    if (!options.failures_folder.empty() && chosen.model.extension() == ".py") {
      std::ifstream file(chosen.model);
      parts.script.assign(std::istreambuf_iterator<char>(file), {});
    }
    if (Fingerprint(loaded.files) != loaded.fingerprint) {
      RefuseWith(absl::StatusCode::kAborted, "%s changed while it was being read",
                 chosen.model.string());
    }
    auto model = std::make_shared<Model>(identity, std::move(parts), machine_options);
    if (!model->why_alone().empty())
      loaded.notes.push_back("runs each request alone: " + Quoted(model->why_alone()));
    if (chosen.model.extension() == ".lmb") CheckDimensionNames(*model);
    model->WarmUp(cancellation);
    return model;
  });
  return loaded;
}

}  // namespace limber::server
