// A model is a file, a folder of numbered versions, or a download: a folder without versions.
#include "tools/server/repository/layout.h"

#include <algorithm>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tools/server/protocol/errors.h"
#include "tools/server/protocol/quoting.h"
#include "tools/server/repository/model_config.h"

namespace limber::server {
namespace {

namespace fs = std::filesystem;

constexpr const char* kExtensions[] = {".lmb", ".onnx", ".py"};

bool IsFolder(const Path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool IsFile(const Path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

bool IsModelFile(const Path& path) {
  return IsFile(path) && std::ranges::count(kExtensions, path.extension().string()) > 0;
}

// Editors and copying tools hide their unfinished files, and the protocol's names are UTF-8.
bool IsName(const std::string& name) {
  return !name.starts_with('.') && MessageOf(absl::UnknownError(name)) == name;
}

std::set<int64_t> NumberedFolders(const Path& home) {
  std::set<int64_t> numbers;
  std::error_code ignored;
  for (const Path& path : fs::directory_iterator(home, ignored)) {
    int64_t number = 0;
    if (absl::SimpleAtoi(path.filename().string(), &number) && number >= 0 &&
        path.filename() == absl::StrCat(number) && IsFolder(path)) {
      numbers.insert(number);
    }
  }
  return numbers;
}

// The places of one model's files.
class Places {
 public:
  Places(const Folder& folder, const std::string& name)
      : folder_(folder), home_(folder.root() / name), numbered_(NumberedFolders(home_)) {
    for (const char* extension : kExtensions) {
      if (IsFile(Beside(extension))) loose_.push_back({Beside(extension), Beside(".json")});
    }
  }

  std::map<int64_t, Source> Sources() const {
    std::set<int64_t> versions = numbered_;
    if (versions.empty() || !loose_.empty()) versions.insert(1);
    const Path path = Exists(home_ / kConfigFile) ? home_ / kConfigFile : Path();
    const absl::StatusOr<inference::Config> config = Attempt([&] { return Config(path); });
    if (config.ok() && !path.empty()) versions = ChooseVersions(config->version_policy(), versions);
    std::map<int64_t, Source> sources;
    for (const int64_t version : versions) {
      sources[version] = config.ok() ? Find(version, *config) : Source{.problem = config.status()};
      sources[version].config = path;
    }
    return sources;
  }

 private:
  Path Beside(const char* extension) const { return Path(home_) += extension; }

  inference::Config Config(const Path& path) const {
    if (const Path stray = folder_.root() / kConfigFile; Exists(stray)) {
      Refuse("%s belongs in a model's folder; if this is one, serve the folder above it",
             stray.string());
    }
    if (path.empty()) return {};
    folder_.RequireInside(path);
    return ReadConfig(path);
  }

  std::vector<std::string> FileNames(const inference::Config& config) const {
    if (!config.default_model_filename().empty()) return {config.default_model_filename()};
    // Here a model.py is the program that exported the model.
    if (NamesOnnx(config) || numbered_.empty()) return {"model.lmb", "model.onnx"};
    return {"model.lmb", "model.onnx", "model.py"};
  }

  Source Find(int64_t version, const inference::Config& config) const {
    Source source;
    if (version == 1 && config.default_model_filename().empty()) source.candidates = loose_;
    const bool is_download = version == 1 && numbered_.empty();
    const std::vector<Path> folders = is_download ? std::vector{home_, home_ / "onnx"}
                                                  : std::vector{home_ / absl::StrCat(version)};
    // A download's config.json is its publisher's.
    const Path settings = is_download ? Beside(".json") : home_ / "config.json";
    const std::vector<std::string> names = FileNames(config);
    for (const Path& folder : folders) {
      for (const std::string& name : names) {
        // Triton keeps a model and its external data in a folder that has the model's file name.
        const Path path = IsFolder(folder / name) ? folder / name / "model.onnx" : folder / name;
        if (IsFile(path)) source.candidates.push_back({path, settings});
      }
    }
    if (source.candidates.empty()) {
      source.problem = absl::NotFoundError(
          absl::StrFormat("no model was found in %s: expected %s%s", folders[0].string(),
                          is_download ? "numbered folders or " : "", absl::StrJoin(names, " or ")));
    }
    return source;
  }

  const Folder& folder_;
  const Path home_;  // It need not exist.
  const std::set<int64_t> numbered_;
  std::vector<Candidate> loose_;  // The files beside `home_`, which are version 1.
};

}  // namespace

std::map<Key, Source> Scan(const Folder& folder) {
  std::set<std::string> names;
  for (const Path& path : fs::directory_iterator(folder.root())) {
    if (!IsName(path.filename())) continue;
    if (IsFolder(path)) names.insert(path.filename());
    if (IsModelFile(path)) names.insert(path.stem());
  }
  std::map<Key, Source> found;
  for (const std::string& name : names) {
    for (auto& [version, source] : Places(folder, name).Sources())
      found[{name, version}] = std::move(source);
  }
  return found;
}

}  // namespace limber::server
