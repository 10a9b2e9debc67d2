// What the readers of both formats share.

#include "compiler/frontend/checkpoints/file/checkpoint.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "compiler/ir/error.h"

namespace limber::compiler::checkpoints {

bool IsCheckpoint(const std::string& path) {
  std::error_code missing;
  return std::filesystem::is_directory(path, missing) || path.ends_with(".safetensors") ||
         IsGguf(path);
}

Checkpoint OpenCheckpoint(const std::string& path) {
  if (IsGguf(path)) return OpenGguf(path);
  if (std::filesystem::is_directory(path)) return OpenFolder(path, "");
  const std::filesystem::path file = std::filesystem::absolute(path);
  return OpenFolder(file.parent_path(), file.filename());
}

std::optional<DType> FloatNamed(std::string_view type) {
  if (type == "F32") return DType::kFloat32;
  if (type == "F16") return DType::kFloat16;
  return type == "BF16" ? std::optional(DType::kBFloat16) : std::nullopt;
}

std::shared_ptr<const vm::InputFile> OpenFile(const std::string& path) {
  absl::StatusOr<vm::InputFile> file = vm::InputFile::Open(path);
  if (!file.ok()) Fail(file.status().message());
  return std::make_shared<const vm::InputFile>(*std::move(file));
}

void ReadBytes(const vm::InputFile& file, void* out, int64_t bytes, int64_t offset) {
  if (const absl::Status status = file.Read(out, bytes, offset); !status.ok())
    Fail(status.message());
}

void AddTensors(StoredTensors found, StoredTensors& all) {
  std::vector<const StoredTensors::value_type*> in_order;
  for (const auto& entry : found) in_order.push_back(&entry);
  std::ranges::sort(in_order, {}, [](const auto* entry) {
    return std::pair(entry->second.offset, entry->second.bytes);
  });
  int64_t end = 0;
  for (const auto* entry : in_order) {
    const auto& [name, tensor] = *entry;
    if (tensor.bytes > tensor.file->size() - tensor.offset) {
      Fail("the file is cut short: it has ", tensor.file->size(), " bytes, and the tensor ", name,
           " needs ", tensor.bytes, " from offset ", tensor.offset);
    }
    if (tensor.offset < end) Fail("the tensor ", name, " overlaps another");
    end = tensor.offset + tensor.bytes;
  }
  all.merge(found);
  if (!found.empty()) Fail("the tensor ", found.begin()->first, " is in two files");
}

}  // namespace limber::compiler::checkpoints
