// Fuzzes the module reader and the bytecode verifier. The disassembler follows every index that the
// verifier vouches for, so the sanitizers see any that it missed.

#include "tests/fuzz/targets.h"
#include "vm/format/disassembler.h"
#include "vm/format/module_file.h"
#include "vm/format/verifier.h"

namespace limber::fuzz {
namespace {

constexpr size_t kDataBytes = size_t{1} << 16;

absl::StatusOr<vm::Executable> ReadVerified(std::string_view metadata, std::string_view data) {
  absl::StatusOr<vm::Executable> executable = vm::DecodeMetadata(metadata, data);
  if (!executable.ok()) return executable;
  if (absl::Status status = vm::Verify(*executable); !status.ok()) return status;
  return executable;
}

}  // namespace

Fault FuzzModule(std::string_view bytes) {
  static const Value data = [] {
    Value zeros = *Value::NewTensor(DType::kUInt8, {kDataBytes});
    std::fill_n(static_cast<char*>(zeros.data()), kDataBytes, 0);
    return zeros;
  }();
  const std::string_view section(static_cast<const char*>(data.data()), kDataBytes);
  const absl::StatusOr<vm::Executable> executable = ReadVerified(bytes, section);
  if (!executable.ok()) return std::nullopt;
  vm::Summarize(*executable);
  const std::string listing = vm::Disassemble(*executable);

  // Tensors may overlap in the input, but the writer lays them end to end.
  int64_t written_bytes = 0;
  for (const Value& constant : executable->constants) {
    if (constant.is_tensor()) written_bytes += vm::RoundUp(constant.byte_size(), vm::kAlignment);
  }
  if (written_bytes > kDataBytes) return std::nullopt;
  const auto again = ReadVerified(vm::EncodeMetadata(*executable), section);
  if (!again.ok()) return "it cannot be read once written: " + again.status().ToString();
  if (vm::Disassemble(*again) != listing) return "it changes when it is written and read";
  return std::nullopt;
}

}  // namespace limber::fuzz
