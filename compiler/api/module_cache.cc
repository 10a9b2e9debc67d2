// ModuleCache: one module file for each key, whose modification time is that of its last use.
#include <elf.h>
#include <sys/stat.h>
#include <xxhash.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <tuple>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/pipeline.h"
#include "limber/compiler.h"
#include "vm/base/errors.h"
#include "vm/base/file.h"
#include "vm/base/target.h"

// The linker's name for the start of this library.
extern "C" [[gnu::visibility("hidden")]] const char library_start[] asm("__ehdr_start");

namespace limber {
namespace {

namespace fs = std::filesystem;

constexpr int kKeyDigits = 32;

class Key {
 public:
  Key() { XXH3_128bits_reset(state_.get()); }

  // Each piece comes with its length, so that no two lists of pieces run together.
  void Add(std::string_view bytes) {
    const size_t size = bytes.size();
    XXH3_128bits_update(state_.get(), &size, sizeof size);
    XXH3_128bits_update(state_.get(), bytes.data(), size);
  }

  absl::Status AddFile(const std::string& path) {
    LIMBER_ASSIGN_OR_RETURN(const vm::InputFile file, vm::InputFile::Open(path));
    Add(absl::StrCat(file.size()));
    std::string piece(size_t{1} << 20, '\0');
    for (int64_t offset = 0; offset < file.size(); offset += std::ssize(piece)) {
      piece.resize(std::min<int64_t>(std::ssize(piece), file.size() - offset));
      LIMBER_RETURN_IF_ERROR(file.Read(piece.data(), std::ssize(piece), offset));
      Add(piece);
    }
    return absl::OkStatus();
  }

  // Nothing can change a file and keep the time of its last change of status.
  absl::Status AddIdentity(const std::string& path) {
    struct stat file;
    if (stat(path.c_str(), &file) != 0) return absl::ErrnoToStatus(errno, path);
    Add(absl::StrCat(file.st_dev, " ", file.st_ino, " ", file.st_size, " ", file.st_ctim.tv_sec,
                     " ", file.st_ctim.tv_nsec));
    return absl::OkStatus();
  }

  // The version, and the notes of this library, which hold the linker's hash of its code.
  void AddCompiler() {
    Add(Version());
    const auto* header = reinterpret_cast<const Elf64_Ehdr*>(library_start);
    const auto* segments = reinterpret_cast<const Elf64_Phdr*>(library_start + header->e_phoff);
    for (const Elf64_Phdr& segment : std::span(segments, header->e_phnum)) {
      if (segment.p_type == PT_NOTE) Add({library_start + segment.p_vaddr, segment.p_memsz});
    }
  }

  absl::Status AddOptions(const CompileOptions& options) {
    LIMBER_ASSIGN_OR_RETURN(const auto targets, vm::FindTargets(options.target));
    for (const vm::Target& target : targets)
      Add(absl::StrCat(target.device(), " ", vm::FullName(target), " ", target.l2_bytes));
    Add(absl::StrJoin(options.disabled_passes, ","));
    Add(options.quantize);
    Add(Name(options.cache_dtype));
    Add(options.debug ? "debug" : "optimised");
    for (const auto& [name, range] : options.dimensions) {
      Add(name);
      Add(absl::StrCat(range.lowest, " ", range.highest.value_or(-1), " ", range.is_untied));
    }
    if (options.weights) AddWeights(*options.weights);
    return absl::OkStatus();
  }

  void AddWeights(const std::vector<Weight>& weights) {
    Add("weights");
    for (const auto& [name, tensor] : weights) {
      Add(name);
      Add(Describe(tensor));
      if (!tensor.is_tensor() || tensor.device() != kHost) continue;  // Compiling refuses it.
      Add({static_cast<const char*>(tensor.data()), static_cast<size_t>(tensor.byte_size())});
    }
  }

  std::string FileName() const {
    const XXH128_hash_t hash = XXH3_128bits_digest(state_.get());
    return absl::StrFormat("%016x%016x.lmb", hash.high64, hash.low64);
  }

 private:
  std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state_{XXH3_createState(),
                                                                  XXH3_freeState};
};

// Whether the cache made this file: an entry, or what a process that died left of one.
bool IsEntry(const std::string& name) {
  return name.find_first_not_of("0123456789abcdef") == kKeyDigits &&
         name.substr(kKeyDigits).starts_with(".lmb");
}

// Other processes add and remove entries meanwhile, so errors are passed over.
void Evict(const fs::path& folder, int64_t max_bytes) {
  std::vector<std::tuple<fs::file_time_type, int64_t, fs::path>> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); entry != fs::end(entry);
       entry.increment(error)) {
    const auto bytes = static_cast<int64_t>(entry->file_size(error));
    if (error || !IsEntry(entry->path().filename())) continue;
    entries.emplace_back(entry->last_write_time(error), bytes, entry->path());
  }
  std::ranges::sort(entries, std::greater());
  for (const auto& [time, bytes, path] : entries) {
    max_bytes -= bytes;
    if (max_bytes < 0) fs::remove(path, error);
  }
}

absl::StatusOr<Module> FindOrCompile(const fs::path& folder, int64_t max_bytes,
                                     const CompileOptions& options,
                                     absl::FunctionRef<absl::Status(Key&)> add_source,
                                     absl::FunctionRef<absl::StatusOr<Module>()> compile) {
  const auto find_path = [&]() -> absl::StatusOr<fs::path> {
    Key key;
    key.AddCompiler();
    LIMBER_RETURN_IF_ERROR(key.AddOptions(options));
    LIMBER_RETURN_IF_ERROR(add_source(key));
    return folder / key.FileName();
  };
  if (folder.empty() || options.reference || !options.dump_ir_directory.empty()) return compile();
  const absl::StatusOr<fs::path> path = find_path();
  if (!path.ok()) return compile();  // Which says best what is wrong.
  std::error_code ignored;
  if (absl::StatusOr<Module> found = Module::Load(*path, {.open_device = false}); found.ok()) {
    fs::last_write_time(*path, fs::file_time_type::clock::now(), ignored);
    return found;
  }
  LIMBER_ASSIGN_OR_RETURN(Module module, compile());
  // A source that changed meanwhile would leave its module under the key of another.
  if (find_path() != path) return module;
  fs::create_directories(folder.parent_path(), ignored);
  mkdir(folder.c_str(), S_IRWXU);  // Modules hold native code, so nobody else may write here.
  if (module.Save(*path).ok()) Evict(folder, max_bytes);
  return module;
}

}  // namespace

std::string ModuleCache::DefaultFolder() {
  constexpr std::pair<const char*, const char*> kPlaces[] = {{"LIMBER_CACHE", ""},
                                                             {"XDG_CACHE_HOME", "/limber/modules"},
                                                             {"HOME", "/.cache/limber/modules"}};
  for (const auto& [variable, rest] : kPlaces) {
    const char* value = std::getenv(variable);
    if (value != nullptr && *value != '\0') return absl::StrCat(value, rest);
  }
  return "";
}

absl::StatusOr<Module> ModuleCache::CompileFile(const std::string& path,
                                                const CompileOptions& options) const {
  const auto add_source = [&](Key& key) -> absl::Status {
    LIMBER_ASSIGN_OR_RETURN(const compiler::Source source, compiler::ReadSource(path));
    LIMBER_ASSIGN_OR_RETURN(const std::vector<std::string> files, compiler::FilesOf(source));
    // A script's module names its path in errors. A model's names only nodes.
    key.Add(path.ends_with(".onnx") || source.is_checkpoint ? compiler::kOnnxBytes : path);
    for (const std::string& file : files)
      LIMBER_RETURN_IF_ERROR(source.is_checkpoint ? key.AddIdentity(file) : key.AddFile(file));
    return absl::OkStatus();
  };
  return FindOrCompile(folder_, max_bytes_, options, add_source,
                       [&] { return limber::CompileFile(path, options); });
}

absl::StatusOr<Module> ModuleCache::CompileOnnx(std::string_view bytes,
                                                const CompileOptions& options) const {
  const auto add_source = [&](Key& key) {
    key.Add(bytes);
    return absl::OkStatus();
  };
  return FindOrCompile(folder_, max_bytes_, options, add_source,
                       [&] { return limber::CompileOnnx(bytes, options); });
}

absl::StatusOr<Module> ModuleCache::CompileTorch(const TorchGraph& graph,
                                                 const CompileOptions& options) const {
  const auto add_source = [&](Key& key) {
    key.Add(graph.text);
    key.AddWeights(graph.weights);
    return absl::OkStatus();
  };
  return FindOrCompile(folder_, max_bytes_, options, add_source,
                       [&] { return limber::CompileTorch(graph, options); });
}

}  // namespace limber
