// Writing a file so that no reader ever sees half of it.
#ifndef LIMBER_OUTPUT_FILE_H_
#define LIMBER_OUTPUT_FILE_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace limber {

// A draft that takes the place of a regular file, or makes one, when it is committed. Dropping it
// before then deletes it. Errors start with the path. For one thread at a time.
//
// A symbolic link is followed, and stays. The draft takes the old file's permissions, access list,
// group and owner, as far as this process may give them, and is never open to anyone else whom the
// old file shut out. Other hard links keep the old contents.
class OutputFile {
 public:
  static absl::StatusOr<OutputFile> Create(const std::string& path);

  OutputFile(OutputFile&& other) noexcept
      : path_(std::move(other.path_)),
        target_(std::move(other.target_)),
        draft_(std::exchange(other.draft_, {})),
        descriptor_(std::exchange(other.descriptor_, -1)) {}
  ~OutputFile();

  absl::Status Write(std::string_view bytes, int64_t offset);
  absl::Status Commit();

 private:
  explicit OutputFile(std::string path) : path_(std::move(path)) {}

  std::string path_;
  std::string target_;  // Where the links from `path_` end.
  std::string draft_;   // Empty unless there is one to delete.
  int descriptor_ = -1;
};

// Writes `pieces` end to end through an OutputFile.
absl::Status ReplaceFile(const std::string& path, absl::Span<const std::string_view> pieces);

}  // namespace limber

#endif  // LIMBER_OUTPUT_FILE_H_
