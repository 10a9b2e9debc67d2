// The .npz format: a zip archive of .npy files.
#include <zip.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <memory>

#include "absl/strings/strip.h"
#include "limber/output_file.h"
#include "tools/common/failure.h"
#include "tools/common/numpy_files.h"

namespace limber::tools {
namespace {

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

Archive OpenArchive(const std::string& path) {
  const std::filesystem::file_status status = std::filesystem::status(path);
  if (exists(status) && !is_regular_file(status)) Fail("not a regular file");
  int code = 0;
  Archive archive(zip_open(path.c_str(), ZIP_RDONLY, &code), zip_discard);
  if (archive != nullptr) return archive;
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::string message = zip_error_strerror(&error);
  zip_error_fini(&error);
  Fail("%s", message);
}

Value ReadMember(zip_t* archive, const zip_stat_t& member) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
      zip_fopen_index(archive, member.index, 0), zip_fclose);
  if (file == nullptr) Fail("%s", zip_strerror(archive));
  Value tensor = ParseNpy(member.size, [&](void* buffer, uint64_t bytes) {
    const zip_int64_t count = zip_fread(file.get(), buffer, bytes);
    if (count < 0) Fail("%s", zip_file_strerror(file.get()));
    if (static_cast<uint64_t>(count) < bytes) Fail("the array is truncated");
  });
  // libzip checks the CRC only on a read past the end.
  char beyond = 0;
  if (zip_fread(file.get(), &beyond, 1) != 0) Fail("damaged: %s", zip_file_strerror(file.get()));
  return tensor;
}

// libzip reads its sources only when the archive is closed, so `member` must last until then.
void AddMember(zip_t* archive, const std::string& name, NpyFile& member) {
  const zip_buffer_fragment_t fragments[] = {
      {reinterpret_cast<uint8_t*>(member.header.data()), member.header.size()},
      {static_cast<uint8_t*>(member.elements.data()),
       static_cast<uint64_t>(member.elements.byte_size())}};
  zip_source_t* source = zip_source_buffer_fragment(archive, fragments, std::size(fragments), 0);
  const zip_int64_t index =
      source != nullptr ? zip_file_add(archive, name.c_str(), source, ZIP_FL_ENC_GUESS) : -1;
  if (index < 0) zip_source_free(source);
  if (index < 0 || zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) != 0) {
    Fail("%s", zip_strerror(archive));
  }
}

// Where libzip writes a new archive. Its own files would not keep the old one's owner or links.
struct Destination {
  OutputFile file;
  zip_uint64_t position = 0;
  zip_uint64_t size = 0;
  absl::Status status;

  static zip_int64_t Serve(void* state, void* data, zip_uint64_t bytes, zip_source_cmd_t command) {
    auto& self = *static_cast<Destination*>(state);
    zip_error_t error = {};
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_WRITE:
        self.status.Update(self.file.Write({static_cast<char*>(data), bytes}, self.position));
        self.position += bytes;
        self.size = std::max(self.size, self.position);
        return self.status.ok() ? static_cast<zip_int64_t>(bytes) : -1;
      case ZIP_SOURCE_SEEK_WRITE:
        self.position =
            zip_source_seek_compute_offset(self.position, self.size, data, bytes, &error);
        return 0;
      case ZIP_SOURCE_TELL_WRITE:
        return static_cast<zip_int64_t>(self.position);
      case ZIP_SOURCE_ERROR:
        zip_error_set(&error, ZIP_ER_WRITE, 0);
        return zip_error_to_data(&error, data, bytes);
      default:  // There is nothing to read, and WriteNpz commits the file.
        return 0;
    }
  }
};

}  // namespace

std::vector<NamedArray> ReadNpz(const std::string& path) {
  return About(path, [&] {
    const Archive archive = OpenArchive(path);
    std::vector<NamedArray> arrays;
    for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
      zip_stat_t member;
      if (zip_stat_index(archive.get(), i, 0, &member) != 0)
        Fail("%s", zip_strerror(archive.get()));
      arrays.push_back({std::string(absl::StripSuffix(member.name, ".npy")),
                        About(member.name, [&] { return ReadMember(archive.get(), member); })});
    }
    return arrays;
  });
}

void WriteNpz(const std::string& path, const std::vector<NamedArray>& arrays) {
  // libzip writes nothing for an archive without members. Such a file is just an end record.
  constexpr char kEndRecord[22] = "PK\x05\x06";
  if (arrays.empty()) return OrFail(ReplaceFile(path, {{kEndRecord, sizeof kEndRecord}}));

  Destination destination = {OrFail(OutputFile::Create(path))};
  std::deque<NpyFile> members;
  zip_source_t* source = zip_source_function_create(Destination::Serve, &destination, nullptr);
  Archive archive(zip_open_from_source(source, ZIP_TRUNCATE, nullptr), zip_discard);
  if (archive == nullptr) throw std::bad_alloc();
  About(path, [&] {
    for (const NamedArray& array : arrays) {
      members.push_back(ToNpy(array.tensor));
      AddMember(archive.get(), array.name + ".npy", members.back());
    }
  });
  if (zip_close(archive.get()) != 0) {
    OrFail(destination.status);
    Fail("%s: %s", path, zip_strerror(archive.get()));
  }
  std::ignore = archive.release();  // zip_close has freed it.
  OrFail(destination.file.Commit());
}

}  // namespace limber::tools
