// limber/compiler.h: hands what the compiler makes to the runtime.
#include "limber/compiler.h"

#include "compiler/pipeline.h"
#include "vm/base/errors.h"
#include "vm/run/program.h"

namespace limber {
namespace {

absl::StatusOr<Module> CompileSource(compiler::Source source, const CompileOptions& options,
                                     const BuiltinTable& builtins) {
  LIMBER_ASSIGN_OR_RETURN(compiler::Compiled compiled,
                          compiler::Compile(std::move(source), options));
  return vm::Program::Link(std::move(compiled.executable), builtins,
                           std::move(compiled.host_kernels));
}

compiler::Source SourceOf(const TorchGraph& graph) {
  return {.name = compiler::kTorchGraph, .bytes = graph.text, .weights = graph.weights};
}

}  // namespace

absl::Status CheckCompileOptions(const CompileOptions& options) {
  return compiler::CheckOptions(options);
}

absl::StatusOr<Module> CompileFile(const std::string& path, const CompileOptions& options,
                                   const BuiltinTable& builtins) {
  LIMBER_ASSIGN_OR_RETURN(compiler::Source source, compiler::ReadSource(path));
  return CompileSource(std::move(source), options, builtins);
}

absl::StatusOr<Module> CompileScript(std::string_view text, const CompileOptions& options,
                                     const BuiltinTable& builtins) {
  return CompileSource({"<script>", std::string(text)}, options, builtins);
}

absl::StatusOr<Module> CompileOnnx(std::string_view bytes, const CompileOptions& options) {
  return CompileSource({compiler::kOnnxBytes, std::string(bytes)}, options, StandardBuiltins());
}

absl::StatusOr<Module> CompileTorch(const TorchGraph& graph, const CompileOptions& options) {
  return CompileSource(SourceOf(graph), options, StandardBuiltins());
}

std::vector<std::string> TorchOperators() { return compiler::TorchOperators(); }

absl::StatusOr<std::vector<std::string>> SourceFiles(const std::string& path) {
  LIMBER_ASSIGN_OR_RETURN(compiler::Source source, compiler::ReadSource(path));
  return compiler::FilesOf(source);
}

absl::StatusOr<std::string> ReadGgufMetadata(const std::string& path) {
  return compiler::ReadGgufMetadata(path);
}

absl::StatusOr<std::string> RunPasses(const std::string& path, absl::Span<const std::string> passes,
                                      const CompileOptions& options) {
  LIMBER_ASSIGN_OR_RETURN(compiler::Source source, compiler::ReadSource(path));
  return compiler::Transform(std::move(source), passes, options);
}

absl::StatusOr<std::string> RunPasses(const TorchGraph& graph, absl::Span<const std::string> passes,
                                      const CompileOptions& options) {
  return compiler::Transform(SourceOf(graph), passes, options);
}

}  // namespace limber
