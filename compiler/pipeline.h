// The compiler's entry points. No exception leaves them: a script's error starts with
// file:line:column and shows the line, and an ONNX model's names the file and the node.

#ifndef LIMBER_COMPILER_PIPELINE_H_
#define LIMBER_COMPILER_PIPELINE_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "limber/compile_options.h"
#include "vm/base/file.h"
#include "vm/format/executable.h"
#include "vm/format/kernel_abi.h"

namespace limber::compiler {

// The name of an ONNX model that has no file.
inline constexpr char kOnnxBytes[] = "<onnx>";

inline constexpr char kTorchGraph[] = "<torch>";

struct Source {
  std::string name;
  // Of an ONNX model if `name` is kOnnxBytes or a path that ends in ".onnx", of a PyTorch graph if
  // it is kTorchGraph, and otherwise of a script.
  std::string bytes;
  bool is_checkpoint = false;  // Then `name` is its path, and it has no bytes.
  std::shared_ptr<const vm::InputFile> file = nullptr;  // An ONNX model's. It has the weights.
  std::vector<Weight> weights = {};                     // A PyTorch graph's.
};

absl::StatusOr<Source> ReadSource(const std::string& path);
absl::StatusOr<std::string> ReadGgufMetadata(const std::string& path);

std::vector<std::string> TorchOperators();

struct Compiled {
  vm::Executable executable;
  // Under `CompileOptions::reference`, one for each of the executable's kernels, which then has no
  // native code. Otherwise empty.
  std::vector<vm::HostKernel> host_kernels;
};

// Refuses options that are wrong whatever the source.
absl::Status CheckOptions(const CompileOptions& options);

struct PassInfo {
  std::string name;
  bool is_optimisation = false;  // It can be disabled.
};

// In the order in which they run. One may run twice.
std::vector<PassInfo> ListPasses();

absl::StatusOr<Compiled> Compile(Source source, const CompileOptions& options);

// The files that compiling `source` reads.
absl::StatusOr<std::vector<std::string>> FilesOf(const Source& source);

// Runs only `passes`, in the order given, and prints the program.
absl::StatusOr<std::string> Transform(Source source, absl::Span<const std::string> passes,
                                      const CompileOptions& options);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_PIPELINE_H_
