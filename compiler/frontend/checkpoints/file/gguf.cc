// Reads the header of a GGUF file: typed metadata, and a table of tensors.

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "compiler/frontend/checkpoints/file/checkpoint.h"
#include "compiler/ir/error.h"
#include "limber/value.h"
#include "vm/base/memory.h"

namespace limber::compiler::checkpoints {
namespace {

constexpr std::string_view kGgufMagic = "GGUF";
constexpr int64_t kLongestGgufHeader = 256 << 20;
constexpr int64_t kMostGgufValues = 1 << 24;

// By their numbers in the format.
constexpr const char* kGgufTypes[] = {
    "F32",     "F16",    "Q4_0",    "Q4_1",  "4",      "5",     "Q5_0",  "Q5_1",
    "Q8_0",    "Q8_1",   "Q2_K",    "Q3_K",  "Q4_K",   "Q5_K",  "Q6_K",  "Q8_K",
    "IQ2_XXS", "IQ2_XS", "IQ3_XXS", "IQ1_S", "IQ4_NL", "IQ3_S", "IQ2_S", "IQ4_XS",
    "I8",      "I16",    "I32",     "I64",   "F64",    "IQ1_M", "BF16",  "31",
    "32",      "33",     "TQ1_0",   "TQ2_0", "36",     "37",    "38",    "MXFP4"};

enum class GgufValue : uint8_t {
  kUInt8,
  kInt8,
  kUInt16,
  kInt16,
  kUInt32,
  kInt32,
  kFloat32,
  kBool,
  kString,
  kArray,
  kUInt64,
  kInt64,
  kFloat64
};

class GgufReader {
 public:
  // It stops before the table of tensors.
  explicit GgufReader(const std::string& path) : file_(OpenFile(path)) {
    if (Take(kGgufMagic.size()) != kGgufMagic) Fail("not a GGUF file");
    const auto version = Read<uint32_t>();
    if (version != 2 && version != 3)
      Fail("the GGUF version is ", version, ", but must be 2 or 3, and little-endian");
    tensor_count_ = ReadCount();
    for (int64_t left = ReadCount(); left > 0; --left) {
      std::string key = ReadString();
      if (metadata_->contains(key)) Fail("the metadata has ", key, " twice");
      (*metadata_)[std::move(key)] = ReadValue(Read<uint32_t>());
    }
  }

  const std::shared_ptr<nlohmann::json>& metadata() const { return metadata_; }
  Config Under(std::string prefix) const { return {metadata_, std::move(prefix) + "."}; }

  StoredTensors ReadTensors() {
    StoredTensors tensors;
    for (int64_t i = 0; i < tensor_count_; ++i) {
      const std::string name = ReadString();
      if (!tensors.emplace(name, ReadTensor(name)).second)
        Fail("there are two tensors named ", name);
    }
    const int64_t start = vm::RoundUp(position_, Under("general").Size({"", "alignment"}, 32));
    for (auto& [name, tensor] : tensors) tensor.offset += start;
    return tensors;
  }

 private:
  // Valid until the next call.
  std::string_view Take(int64_t bytes) {
    constexpr int64_t kPiece = 1 << 18;
    if (bytes > file_->size() - position_)
      Fail("the file is cut short: its header needs more than its ", file_->size(), " bytes");
    if (bytes > kLongestGgufHeader - position_)
      Fail("the header is longer than ", kLongestGgufHeader, " bytes");
    if (position_ + bytes > piece_start_ + std::ssize(piece_)) {
      piece_start_ = position_;
      piece_.resize(std::min(std::max(bytes, kPiece), file_->size() - position_));
      ReadBytes(*file_, piece_.data(), std::ssize(piece_), position_);
    }
    return std::string_view(piece_).substr(
        std::exchange(position_, position_ + bytes) - piece_start_, bytes);
  }

  template <typename Number>
  Number Read() {
    Number number;
    std::memcpy(&number, Take(sizeof number).data(), sizeof number);
    return number;
  }

  int64_t ReadCount() {
    const auto count = Read<uint64_t>();
    if (count > uint64_t{1} << 60) Fail("the header has the impossible size ", count);
    return static_cast<int64_t>(count);
  }

  std::string ReadString() { return std::string(Take(ReadCount())); }

  nlohmann::json ReadArray() {
    const auto type = Read<uint32_t>();
    if (type == static_cast<uint32_t>(GgufValue::kArray))
      Fail("the metadata has an array of arrays");
    nlohmann::json items = nlohmann::json::array();
    for (int64_t left = ReadCount(); left > 0; --left) items.push_back(ReadValue(type));
    return items;
  }

  nlohmann::json ReadValue(uint32_t type) {
    if (++values_ > kMostGgufValues)
      Fail("the metadata has more than ", kMostGgufValues, " values");
    switch (static_cast<GgufValue>(std::min<uint32_t>(type, UINT8_MAX))) {
      case GgufValue::kUInt8:
        return Read<uint8_t>();
      case GgufValue::kInt8:
        return Read<int8_t>();
      case GgufValue::kUInt16:
        return Read<uint16_t>();
      case GgufValue::kInt16:
        return Read<int16_t>();
      case GgufValue::kUInt32:
        return Read<uint32_t>();
      case GgufValue::kInt32:
        return Read<int32_t>();
      case GgufValue::kFloat32:
        return Read<float>();
      case GgufValue::kBool:
        return Read<uint8_t>() != 0;
      case GgufValue::kString:
        return ReadString();
      case GgufValue::kArray:
        return ReadArray();
      case GgufValue::kUInt64:
        return Read<uint64_t>();
      case GgufValue::kInt64:
        return Read<int64_t>();
      case GgufValue::kFloat64:
        return Read<double>();
    }
    Fail("the metadata has a value of the unknown type ", type);
  }

  StoredTensor ReadTensor(const std::string& name) {
    StoredTensor tensor = {.file = file_};
    const auto rank = Read<uint32_t>();
    if (rank < 1 || rank > 4) Fail("the tensor ", name, " has ", rank, " axes");
    for (uint32_t axis = 0; axis < rank; ++axis)
      tensor.shape.insert(tensor.shape.begin(), ReadCount());
    const auto type = Read<uint32_t>();
    tensor.type = type < std::size(kGgufTypes) ? kGgufTypes[type] : std::to_string(type);
    tensor.offset = ReadCount();
    tensor.dtype = FloatNamed(tensor.type);
    tensor.format = FindBlockFormat(absl::AsciiStrToLower(tensor.type));
    if (!tensor.dtype && tensor.format == nullptr) return tensor;
    std::vector<int64_t> stored = tensor.shape;
    if (const BlockFormat* format = tensor.format) {
      if (stored.back() % format->elements != 0)
        Fail("the rows of the tensor ", name, " are not whole blocks of ", tensor.type);
      stored.back() /= format->elements;
      stored.push_back(format->bytes);
    }
    tensor.bytes = vm::CheckedByteSize(tensor.dtype.value_or(DType::kUInt8), stored);
    if (tensor.bytes < 0)
      Fail("the tensor ", name, " has the impossible shape ", ShapeText(tensor.shape));
    return tensor;
  }

  std::shared_ptr<const vm::InputFile> file_;
  std::shared_ptr<nlohmann::json> metadata_ =
      std::make_shared<nlohmann::json>(nlohmann::json::object());
  int64_t tensor_count_ = 0;
  int64_t values_ = 0;
  int64_t position_ = 0;
  std::string piece_;
  int64_t piece_start_ = 0;
};

}  // namespace

bool IsGguf(const std::string& path) {
  const absl::StatusOr<vm::InputFile> file = vm::InputFile::Open(path);
  std::string start(kGgufMagic.size(), ' ');
  return path.ends_with(".gguf") ||
         (file.ok() && file->Read(start.data(), std::ssize(start)).ok() && start == kGgufMagic);
}

Checkpoint OpenGguf(const std::string& path) {
  GgufReader reader(path);
  const int64_t parts = reader.Under("split").FindCount({"", "count"}).value_or(1);
  const auto ending = [&](int64_t part) {
    return absl::StrFormat("-%05d-of-%05d.gguf", part, parts);
  };
  if (parts > 1 && !path.ends_with(ending(1)))
    Fail("the model has ", parts, " files; give the one whose name ends in ", ending(1));
  const std::string architecture =
      reader.Under("general").FindText({"", "architecture"}).value_or("");
  Checkpoint checkpoint = {architecture, reader.Under(architecture), {}, {path}};
  AddTensors(reader.ReadTensors(), checkpoint.tensors);
  for (int64_t part = 2; part <= parts; ++part) {
    checkpoint.files.push_back(path.substr(0, path.size() - ending(1).size()) + ending(part));
    AddTensors(GgufReader(checkpoint.files.back()).ReadTensors(), checkpoint.tensors);
  }
  return checkpoint;
}

std::string GgufMetadata(const std::string& path) {
  return GgufReader(path).metadata()->dump(-1, ' ', false,
                                           nlohmann::json::error_handler_t::replace);
}

}  // namespace limber::compiler::checkpoints
