// The module file. All numbers are little-endian.
//
//   | ModuleHeader | metadata (vm/format/module.fbs) | zeros to a page | tensors, each 64-byte
//   aligned |
#ifndef LIMBER_VM_FORMAT_MODULE_FILE_H_
#define LIMBER_VM_FORMAT_MODULE_FILE_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "vm/base/memory.h"
#include "vm/format/executable.h"

namespace limber::vm {

// The version that is written, and the oldest that is read.
inline constexpr uint32_t kModuleVersion = 1;
inline constexpr uint32_t kOldestModuleVersion = 1;

// The magic and the version keep their places in every version.
struct ModuleHeader {
  char magic[8];
  uint32_t version;
  uint32_t kernel_abi_version;
  uint64_t data_offset;
  uint64_t file_bytes;
  uint64_t metadata_hash;  // XXH3 of everything between the header and `data_offset`.
  uint64_t data_hash;      // XXH3 of the rest.
  uint64_t reserved;
  uint64_t header_hash;  // XXH3 of the fields above.
};
static_assert(sizeof(ModuleHeader) == 64);

struct ModuleFile {
  Pages image;
  Executable executable;  // Not yet verified. Its tensors borrow from `image`.
};

absl::Status WriteModuleFile(const Executable& executable, const std::string& path);
// The header that such a file would have.
ModuleHeader HeaderOf(const Executable& executable);

// Takes a private copy of the file, or with `map`, maps it and skips `data_hash`.
absl::StatusOr<ModuleFile> ReadModuleFile(const std::string& path, bool map);

bool HasModuleMagic(const std::string& path);

// The metadata alone. Tensors lie in `data` as TensorLayout has them.
std::string EncodeMetadata(const Executable& executable);
absl::StatusOr<Executable> DecodeMetadata(std::string_view metadata, std::string_view data);

}  // namespace limber::vm

#endif  // LIMBER_VM_FORMAT_MODULE_FILE_H_
