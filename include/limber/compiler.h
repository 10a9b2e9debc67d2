// Compiles scripts, models and checkpoints. A program that only loads modules does not need
// this.
#ifndef LIMBER_COMPILER_H_
#define LIMBER_COMPILER_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "limber/compile_options.h"
#include "limber/module.h"

namespace limber {

// Refuses options that are wrong for any model. Compiling does so too.
absl::Status CheckCompileOptions(const CompileOptions& options);

// `path` is an ONNX model if it ends in ".onnx", a language model's checkpoint if it is a GGUF file
// or a folder, and otherwise a script. `builtins` must have every function that the program calls
// by name.
absl::StatusOr<Module> CompileFile(const std::string& path, const CompileOptions& options = {},
                                   const BuiltinTable& builtins = StandardBuiltins());

absl::StatusOr<Module> CompileScript(std::string_view text, const CompileOptions& options = {},
                                     const BuiltinTable& builtins = StandardBuiltins());

// `bytes` is a serialised model. It has no folder, so it cannot have external data.
absl::StatusOr<Module> CompileOnnx(std::string_view bytes, const CompileOptions& options = {});

// A PyTorch model, as the Python package describes it to the same build of this library.
struct TorchGraph {
  std::string text;
  std::vector<Weight> weights;  // They may be borrowed. A module copies those that it keeps.
};
absl::StatusOr<Module> CompileTorch(const TorchGraph& graph, const CompileOptions& options = {});
// The operators that such a graph may hold: "add" for every overload, or "max.dim" for one.
std::vector<std::string> TorchOperators();

// The files that compiling `path` reads: itself and an ONNX model's external data, or the parts of
// a checkpoint.
absl::StatusOr<std::vector<std::string>> SourceFiles(const std::string& path);

// The keys and values in the header of a GGUF file, such as its vocabulary, as a JSON object.
absl::StatusOr<std::string> ReadGgufMetadata(const std::string& path);

// A folder of compiled modules, which any number of threads and processes may share. A module is
// found by the contents of its source files, the options, the CPU and this build of Limber. A
// checkpoint is too large to read for that, so its files are known by their identity and times. A
// damaged entry is compiled again, and a folder that cannot be written only costs time.
class ModuleCache {
 public:
  static constexpr int64_t kDefaultBytes = int64_t{16} << 30;

  // $LIMBER_CACHE, else limber/modules under $XDG_CACHE_HOME, else under ~/.cache. With none
  // of these it is empty, which caches nothing.
  static std::string DefaultFolder();

  // Beyond `max_bytes`, the entries that were used longest ago are deleted.
  explicit ModuleCache(std::string folder = DefaultFolder(), int64_t max_bytes = kDefaultBytes)
      : folder_(std::move(folder)), max_bytes_(max_bytes) {}

  absl::StatusOr<Module> CompileFile(const std::string& path,
                                     const CompileOptions& options = {}) const;
  absl::StatusOr<Module> CompileOnnx(std::string_view bytes,
                                     const CompileOptions& options = {}) const;
  absl::StatusOr<Module> CompileTorch(const TorchGraph& graph,
                                      const CompileOptions& options = {}) const;

 private:
  std::string folder_;
  int64_t max_bytes_;
};

// Runs only the named passes, in the order given, and returns the program as script text.
absl::StatusOr<std::string> RunPasses(const std::string& path, absl::Span<const std::string> passes,
                                      const CompileOptions& options = {});
absl::StatusOr<std::string> RunPasses(const TorchGraph& graph, absl::Span<const std::string> passes,
                                      const CompileOptions& options = {});

}  // namespace limber

#endif  // LIMBER_COMPILER_H_
