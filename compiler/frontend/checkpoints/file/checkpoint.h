// A language model as it is published: hyperparameters and named tensors, with no graph.

#ifndef LIMBER_COMPILER_FRONTEND_CHECKPOINTS_FILE_CHECKPOINT_H_
#define LIMBER_COMPILER_FRONTEND_CHECKPOINTS_FILE_CHECKPOINT_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compiler/frontend/checkpoints/file/config.h"
#include "compiler/frontend/common/block_formats.h"
#include "vm/base/file.h"

namespace limber::compiler::checkpoints {

// It lies within its file, which has not read it yet.
struct StoredTensor {
  std::shared_ptr<const vm::InputFile> file;
  int64_t offset = 0;
  int64_t bytes = 0;
  std::vector<int64_t> shape;  // Outermost first.
  std::string type;            // As the format names it.
  // A type that is supported has one of these.
  std::optional<DType> dtype = std::nullopt;
  const BlockFormat* format = nullptr;
};
using StoredTensors = std::map<std::string, StoredTensor, std::less<>>;

struct Checkpoint {
  std::string architecture;
  Config config;
  StoredTensors tensors;
  std::vector<std::string> files;
};

// Whether `path` is a GGUF file, a folder, or the safetensors in a folder.
bool IsCheckpoint(const std::string& path);
Checkpoint OpenCheckpoint(const std::string& path);

// In gguf.cc.
bool IsGguf(const std::string& path);
Checkpoint OpenGguf(const std::string& path);
// As JSON.
std::string GgufMetadata(const std::string& path);

// In safetensors.cc.
// Unless `named` is empty, the weights are that file, with the other shards if it is one of them.
Checkpoint OpenFolder(const std::string& folder, const std::string& named);

// For those two:
std::optional<DType> FloatNamed(std::string_view type);
std::shared_ptr<const vm::InputFile> OpenFile(const std::string& path);
void ReadBytes(const vm::InputFile& file, void* out, int64_t bytes, int64_t offset);
// Adds the tensors of one file, which must lie within it, and apart.
void AddTensors(StoredTensors found, StoredTensors& all);

}  // namespace limber::compiler::checkpoints

#endif  // LIMBER_COMPILER_FRONTEND_CHECKPOINTS_FILE_CHECKPOINT_H_
