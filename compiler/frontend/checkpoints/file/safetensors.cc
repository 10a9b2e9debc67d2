// Reads a Hugging Face folder: config.json, and the headers of one or more safetensors files.

#include <array>
#include <bit>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "compiler/frontend/checkpoints/file/checkpoint.h"
#include "compiler/ir/error.h"
#include "limber/value.h"
#include "vm/base/memory.h"

namespace limber::compiler::checkpoints {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kLongestJson = 100'000'000;  // The format's own limit on a header.

nlohmann::json ReadJson(const vm::InputFile& file, int64_t offset, uint64_t bytes) {
  if (std::bit_cast<std::array<char, 8>>(bytes) ==
      std::array{'v', 'e', 'r', 's', 'i', 'o', 'n', ' '})
    Fail("it is a Git LFS pointer, and not the weights; run `git lfs pull`");
  if (bytes > file.size() - offset)
    Fail("the file is cut short: its header needs ", bytes, " bytes, but it has ", file.size());
  if (bytes > kLongestJson) Fail("its JSON is longer than ", kLongestJson, " bytes");
  std::string text(bytes, ' ');
  ReadBytes(file, text.data(), std::ssize(text), offset);
  nlohmann::json parsed = nlohmann::json::parse(text);
  if (!parsed.is_object()) Fail("its JSON is not an object");
  return parsed;
}

// Opens a file of the folder for `read`, whose errors then name it.
template <typename Read>
auto ReadPart(const fs::path& path, std::vector<std::string>& files, const Read& read) {
  const std::shared_ptr<const vm::InputFile> file = OpenFile(files.emplace_back(path));
  try {
    return read(file);
  } catch (const CompileError& error) {
    Fail(path.filename().string(), ": ", error.what());
  } catch (const nlohmann::json::exception& error) {
    Fail(path.filename().string(), " is malformed: ", error.what());
  }
}

std::vector<int64_t> SizesIn(const nlohmann::json& list) {
  std::vector<int64_t> sizes;
  for (const nlohmann::json& size : list) {
    if (!size.is_number_unsigned() || size.get<uint64_t>() > uint64_t{1} << 60)
      Fail("a tensor has an impossible size");
    sizes.push_back(size.get<int64_t>());
  }
  return sizes;
}

// The same model is saved with and without wrappers.
std::string WithoutWrappers(std::string_view name) {
  for (const std::string_view wrapper : {"model.", "language_model.", "model.", "transformer."}) {
    if (name.starts_with(wrapper)) name.remove_prefix(wrapper.size());
  }
  return std::string(name);
}

StoredTensors ReadSafetensors(const std::shared_ptr<const vm::InputFile>& file) {
  uint64_t length = 0;
  ReadBytes(*file, &length, sizeof length, 0);
  const nlohmann::json header = ReadJson(*file, sizeof length, length);
  StoredTensors tensors;
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") continue;
    const std::vector<int64_t> ends = SizesIn(entry.at("data_offsets"));
    if (ends.size() != 2 || ends[0] > ends[1]) Fail("the tensor ", name, " has impossible offsets");
    StoredTensor tensor = {file, static_cast<int64_t>(sizeof length + length) + ends[0],
                           ends[1] - ends[0], SizesIn(entry.at("shape")),
                           entry.at("dtype").get<std::string>()};
    tensor.dtype = FloatNamed(tensor.type);
    if (tensor.dtype && vm::CheckedByteSize(*tensor.dtype, tensor.shape) != tensor.bytes)
      Fail("the tensor ", name, " has ", tensor.bytes, " bytes, which is not ", tensor.type, " ",
           ShapeText(tensor.shape));
    tensors.emplace(WithoutWrappers(name), std::move(tensor));
  }
  return tensors;
}

std::set<std::string> ReadShardNames(const std::shared_ptr<const vm::InputFile>& index) {
  const nlohmann::json whole = ReadJson(*index, 0, index->size());
  std::set<std::string> names;
  for (const nlohmann::json& name : whole.at("weight_map")) {
    if (names.insert(name.get<std::string>()).first->find('/') != std::string::npos)
      Fail("it names a file outside the folder");
  }
  return names;
}

}  // namespace

Checkpoint OpenFolder(const std::string& folder, const std::string& named) {
  const fs::path root = folder;
  if (!fs::exists(root / "config.json"))
    Fail("the folder has no config.json; for an ONNX or a GGUF model, give the file's own path");
  std::vector<std::string> files;
  const Config config = ReadPart(root / "config.json", files, [](const auto& file) {
    return Config(std::make_shared<nlohmann::json>(ReadJson(*file, 0, file->size())), "")
        .Section("text_config");
  });
  if (config.Has({"quantization_config"}))
    Fail(
        "the weights are quantised in a format that is not supported; use the original weights, or "
        "a GGUF file");
  std::set<std::string> shards = {"model.safetensors"};
  if (const fs::path index = root / "model.safetensors.index.json";
      !fs::exists(root / *shards.begin()) && fs::exists(index))
    shards = ReadPart(index, files, ReadShardNames);
  if (!named.empty() && !shards.contains(named)) shards = {named};
  StoredTensors tensors;
  for (const std::string& shard : shards)
    ReadPart(root / shard, files,
             [&](const auto& file) { AddTensors(ReadSafetensors(file), tensors); });
  return {config.FindText({"model_type"}).value_or(""), config, std::move(tensors),
          std::move(files)};
}

}  // namespace limber::compiler::checkpoints
