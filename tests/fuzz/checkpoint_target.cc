// Fuzzes the readers of checkpoints, and through them the architectures.

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "compiler/frontend/checkpoints/importer.h"
#include "compiler/ir/graph/verifier.h"
#include "tests/fuzz/targets.h"

namespace limber::fuzz {
namespace {

class CheckpointFolder {
 public:
  CheckpointFolder() { std::filesystem::create_directory(path_); }
  ~CheckpointFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }
  std::string Write(const char* name, std::string_view bytes) const {
    std::ofstream(path_ / name) << bytes;
    return path_ / name;
  }

 private:
  std::filesystem::path path_ =
      std::filesystem::temp_directory_path() / ("limber-fuzz-" + std::to_string(getpid()));
};

Fault ImportAndVerify(const std::string& path) {
  compiler::Program program;
  try {
    program = compiler::ImportCheckpoint(path, {});
  } catch (const compiler::CompileError&) {
    return std::nullopt;
  }
  try {
    compiler::Verify(program);
  } catch (const compiler::CompileError& error) {
    return error.what();
  }
  return std::nullopt;
}

}  // namespace

Fault FuzzGguf(std::string_view bytes) {
  return ImportAndVerify(CheckpointFolder().Write("model.gguf", bytes));
}

Fault FuzzSafetensors(std::string_view bytes) {
  const CheckpointFolder folder;
  const std::string_view config = bytes.substr(0, bytes.find('\0'));
  folder.Write("config.json", config);
  folder.Write("model.safetensors", bytes.substr(std::min(config.size() + 1, bytes.size())));
  return ImportAndVerify(folder.path());
}

}  // namespace limber::fuzz
