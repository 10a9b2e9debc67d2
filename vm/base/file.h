// Reading files.
#ifndef LIMBER_VM_BASE_FILE_H_
#define LIMBER_VM_BASE_FILE_H_

#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/statusor.h"

namespace limber::vm {

// A regular file, open for reading. Errors start with its path.
class InputFile {
 public:
  static absl::StatusOr<InputFile> Open(const std::string& path);

  InputFile(InputFile&& other) noexcept
      : path_(std::move(other.path_)),
        descriptor_(std::exchange(other.descriptor_, -1)),
        size_(other.size_) {}
  ~InputFile();

  int descriptor() const { return descriptor_; }
  int64_t size() const { return size_; }

  absl::Status Read(void* out, int64_t bytes, int64_t offset = 0) const;

 private:
  InputFile(std::string path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {}

  std::string path_;
  int descriptor_;
  int64_t size_ = 0;
};

absl::StatusOr<std::string> ReadFile(const std::string& path);

}  // namespace limber::vm

#endif  // LIMBER_VM_BASE_FILE_H_
