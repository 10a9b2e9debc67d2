// File access by descriptor, with errors that name the path and the cause.
#include "vm/base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "limber/interrupt.h"
#include "vm/base/errors.h"
#include "vm/base/memory.h"

namespace limber::vm {
namespace {

constexpr int64_t kLargestRead = 16 << 20;  // An interrupt is noticed between two.

absl::Status SystemError(const std::string& path) { return absl::ErrnoToStatus(errno, path); }

}  // namespace

absl::StatusOr<InputFile> InputFile::Open(const std::string& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return SystemError(path);
  InputFile file(path, descriptor);
  struct stat info;
  if (fstat(descriptor, &info) != 0) return SystemError(path);
  if (!S_ISREG(info.st_mode)) return Invalid("%s: not a regular file", path);
  file.size_ = info.st_size;
  return file;
}

InputFile::~InputFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

absl::Status InputFile::Read(void* out, int64_t bytes, int64_t offset) const {
  for (int64_t done = 0; done < bytes;) {
    LIMBER_RETURN_IF_ERROR(InterruptScope::Check());
    const ssize_t count =
        TEMP_FAILURE_RETRY(pread(descriptor_, static_cast<char*>(out) + done,
                                 std::min(bytes - done, kLargestRead), offset + done));
    if (count < 0) return SystemError(path_);
    if (count == 0) return absl::DataLossError(path_ + ": the file is truncated");
    done += count;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  LIMBER_ASSIGN_OR_RETURN(const InputFile file, InputFile::Open(path));
  if (file.size() > SystemMemoryLimit()) return About(path, OutOfMemory(file.size(), nullptr));
  std::string bytes(file.size(), '\0');
  LIMBER_RETURN_IF_ERROR(file.Read(bytes.data(), file.size()));
  return bytes;
}

}  // namespace limber::vm
