// Copies a message field by field, in protobuf's wire format.

#include "compiler/frontend/onnx/file/skeleton.h"

#include <limits>
#include <optional>
#include <span>

#include "compiler/frontend/onnx/file/tensors.h"
#include "compiler/ir/error.h"
#include "compiler/ir/interrupt.h"
#include "google/protobuf/io/zero_copy_stream_impl.h"
#include "google/protobuf/wire_format_lite.h"

namespace limber::compiler::onnx {
namespace {

namespace io = google::protobuf::io;
using Wire = google::protobuf::internal::WireFormatLite;

constexpr int kLeastBytesLeftInFile = 1 << 16;
constexpr int kPathToWeights[] = {file::Model::kGraphFieldNumber,
                                  file::Graph::kInitializerFieldNumber,
                                  file::Tensor::kRawDataFieldNumber};

// The next `size` bytes. They are a message that holds the fields of `path`, unless that is empty.
std::optional<std::string> CopyWithoutWeights(io::CodedInputStream& in, int size,
                                              std::span<const int> path) {
  std::string copy;
  if (path.empty()) return in.ReadString(&copy, size) ? std::optional(copy) : std::nullopt;
  const io::CodedInputStream::Limit outer = in.PushLimit(size);
  io::StringOutputStream sink(&copy);
  io::CodedOutputStream out(&sink);
  while (const uint32_t tag = in.ReadTag()) {
    StopIfInterrupted();
    int length = 0;
    if (tag != Wire::MakeTag(path[0], Wire::WIRETYPE_LENGTH_DELIMITED)) {
      if (!Wire::SkipField(&in, tag, &out)) return std::nullopt;
    } else if (!in.ReadVarintSizeAsInt(&length) || length > in.BytesUntilLimit()) {
      return std::nullopt;
    } else if (path.size() == 1 && length >= kLeastBytesLeftInFile) {
      Wire::WriteUInt32(file::Tensor::kRawOffsetFieldNumber, in.CurrentPosition(), &out);
      Wire::WriteUInt32(file::Tensor::kRawSizeFieldNumber, length, &out);
      in.Skip(length);
    } else if (const auto inner = CopyWithoutWeights(in, length, path.subspan(1))) {
      Wire::WriteBytes(path[0], *inner, &out);
    } else {
      return std::nullopt;
    }
  }
  if (!in.CheckEntireMessageConsumedAndPopLimit(outer)) return std::nullopt;
  out.Trim();
  return copy;
}

}  // namespace

void RequireReadableSize(int64_t bytes) {
  if (bytes >= std::numeric_limits<int>::max())
    Fail("an ONNX file cannot exceed 2 GiB; save its weights as external data");
}

std::string ReadSkeleton(const vm::InputFile& file) {
  RequireReadableSize(file.size());
  io::FileInputStream stream(file.descriptor());
  io::CodedInputStream in(&stream);
  return CopyWithoutWeights(in, static_cast<int>(file.size()), kPathToWeights).value_or("");
}

}  // namespace limber::compiler::onnx
