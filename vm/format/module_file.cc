// The module file's envelope: its header, sections and checksums.
#include "vm/format/module_file.h"

#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "limber/output_file.h"
#include "vm/base/errors.h"
#include "vm/base/file.h"

namespace limber::vm {
namespace {

// As in PNG, the first byte is not text, and the rest shows up a change of line endings.
constexpr std::string_view kMagic = "\x89LMB\r\n\x1a\n";
constexpr int64_t kDataAlignment = 4096;
constexpr char kZeros[kAlignment] = {};

uint64_t Hash(absl::Span<const std::string_view> pieces) {
  XXH3_state_t state;
  XXH3_INITSTATE(&state);
  XXH3_64bits_reset(&state);
  for (std::string_view piece : pieces) XXH3_64bits_update(&state, piece.data(), piece.size());
  return XXH3_64bits_digest(&state);
}

std::string_view Bytes(const ModuleHeader& header) {
  return {reinterpret_cast<const char*>(&header), sizeof header};
}

uint64_t Hash(const ModuleHeader& header) {
  return Hash({Bytes(header).substr(0, offsetof(ModuleHeader, header_hash))});
}

absl::Status Corrupt(const std::string& reason) {
  return absl::DataLossError("the module file is corrupt: " + reason);
}

absl::Status CheckVersion(const char* what, uint32_t found, uint32_t oldest, uint32_t newest) {
  if (found >= oldest && found <= newest) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrFormat(
      "the module has %s version %d, but this Limber reads versions %d to %d; compile it again%s",
      what, found, oldest, newest, found > newest ? ", or use a newer Limber" : ""));
}

// `header` holds as much of a file of `size` bytes as there is.
absl::Status CheckHeader(const ModuleHeader& header, uint64_t size) {
  if (size == 0) return Invalid("not a Limber module: the file is empty");
  if (!kMagic.starts_with(Bytes(header).substr(0, std::min(size, kMagic.size())))) {
    return Invalid("not a Limber module");
  }
  if (size >= sizeof header) {
    LIMBER_RETURN_IF_ERROR(
        CheckVersion("format", header.version, kOldestModuleVersion, kModuleVersion));
    if (header.header_hash != Hash(header)) return Corrupt("its header's checksum is wrong");
    LIMBER_RETURN_IF_ERROR(
        CheckVersion("kernel ABI", header.kernel_abi_version, 1, kKernelAbiVersion));
  }
  const uint64_t needed = size >= sizeof header ? header.file_bytes : sizeof header;
  if (size < needed) {
    return absl::DataLossError(absl::StrFormat(
        "the module file is truncated: it has %d bytes and needs %d", size, needed));
  }
  if (size > needed) return Corrupt(absl::StrFormat("%d bytes follow its end", size - needed));
  if (header.data_offset == 0 || header.data_offset > size ||
      header.data_offset % kDataAlignment != 0) {
    return Corrupt("its sections are misplaced");
  }
  return absl::OkStatus();
}

absl::StatusOr<Executable> Decode(const ModuleHeader& header, std::string_view image,
                                  bool check_data) {
  const std::string_view metadata = image.substr(sizeof header, header.data_offset - sizeof header);
  const std::string_view data = image.substr(header.data_offset);
  if (Hash({metadata}) != header.metadata_hash) return Corrupt("its code's checksum is wrong");
  if (check_data && Hash({data}) != header.data_hash) {
    return Corrupt("its weights' checksum is wrong");
  }
  absl::StatusOr<Executable> executable = DecodeMetadata(metadata, data);
  if (!executable.ok()) return Corrupt(std::string(executable.status().message()));
  return executable;
}

// Gives `use` the file's header and all of its pieces.
auto LayOut(const Executable& executable, auto use) {
  ModuleHeader header = {.version = kModuleVersion, .kernel_abi_version = kKernelAbiVersion};
  kMagic.copy(header.magic, sizeof header.magic);
  std::string metadata = EncodeMetadata(executable);
  header.data_offset =
      RoundUp(static_cast<int64_t>(sizeof header + metadata.size()), kDataAlignment);
  metadata.resize(header.data_offset - sizeof header);

  std::vector<std::string_view> pieces = {Bytes(header), metadata};
  const TensorLayout tensors(executable);
  for (const std::string_view tensor : tensors.contents()) {
    pieces.push_back(tensor);
    pieces.emplace_back(kZeros, RoundUp(std::ssize(tensor), kAlignment) - tensor.size());
  }
  for (std::string_view piece : pieces) header.file_bytes += piece.size();
  header.metadata_hash = Hash({metadata});
  header.data_hash = Hash(absl::MakeSpan(pieces).subspan(2));
  header.header_hash = Hash(header);
  return use(header, pieces);
}

}  // namespace

absl::Status WriteModuleFile(const Executable& executable, const std::string& path) {
  return LayOut(executable, [&](auto&, const auto& pieces) { return ReplaceFile(path, pieces); });
}

ModuleHeader HeaderOf(const Executable& executable) {
  return LayOut(executable, [](const ModuleHeader& header, auto&) { return header; });
}

absl::StatusOr<ModuleFile> ReadModuleFile(const std::string& path, bool map) {
  LIMBER_ASSIGN_OR_RETURN(const InputFile file, InputFile::Open(path));
  const int64_t size = file.size();
  ModuleHeader header = {};
  LIMBER_RETURN_IF_ERROR(file.Read(&header, std::min<int64_t>(size, sizeof header)));
  if (absl::Status status = CheckHeader(header, size); !status.ok()) return About(path, status);

  Pages image;
  if (map) {
    image = Pages::OfFile(file.descriptor(), size);
  } else if (size <= SystemMemoryLimit()) {
    image = Pages::Anonymous(size);
  }
  if (image.data() == nullptr) return About(path, OutOfMemory(size, nullptr));
  if (!map) LIMBER_RETURN_IF_ERROR(file.Read(image.data(), size));

  absl::StatusOr<Executable> executable = Decode(header, {image.data(), header.file_bytes}, !map);
  if (!executable.ok()) return About(path, executable.status());
  return ModuleFile{std::move(image), *std::move(executable)};
}

bool HasModuleMagic(const std::string& path) {
  const absl::StatusOr<InputFile> file = InputFile::Open(path);
  char start[kMagic.size()];
  return file.ok() && file->Read(start, sizeof start).ok() &&
         std::string_view(start, sizeof start) == kMagic;
}

}  // namespace limber::vm
