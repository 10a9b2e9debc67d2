// A draft is written beside the file that it replaces, and renamed into place.
#include "limber/output_file.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <random>
#include <tuple>

#include "limber/interrupt.h"
#include "vm/base/errors.h"

namespace limber {
namespace {

constexpr char kAccessList[] = "system.posix_acl_access";
constexpr size_t kLargestWrite = 16 << 20;  // An interrupt is noticed between two.
constexpr ssize_t kLeastEarlyWrite = 1 << 20;
constexpr int kMostLinks = 40;  // As many as Linux follows.

absl::Status SystemError(const std::string& path) { return absl::ErrnoToStatus(errno, path); }

// The last link need not lead to a file yet.
std::string FollowLinks(std::filesystem::path path) {
  for (int links = 0; links < kMostLinks; ++links) {
    std::error_code not_a_link;
    const std::filesystem::path next = std::filesystem::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = path.parent_path() / next;
  }
  return path;
}

// Opens up a draft that only its owner can use, until it matches the file at `path`. A step that
// the system refuses leaves the draft less open than that file.
void CopyAccess(const std::string& path, const struct stat& old, int draft) {
  const bool keeps_group = fchown(draft, -1, old.st_gid) == 0;
  std::string list(XATTR_SIZE_MAX, '\0');
  if (const ssize_t size = getxattr(path.c_str(), kAccessList, list.data(), list.size());
      size > 0) {
    if (keeps_group) fsetxattr(draft, kAccessList, list.data(), size, 0);  // It sets the mode too.
  } else if (fremovexattr(draft, kAccessList) == 0 || errno == ENODATA || errno == ENOTSUP) {
    // Without the folder's default list, the mode alone decides. With another group, people move
    // between the group and the others, so those two get only the rights that both had.
    const mode_t common = old.st_mode & old.st_mode >> 3 & S_IRWXO;
    const mode_t narrowed = (old.st_mode & S_IRWXU) | common << 3 | common;
    fchmod(draft, keeps_group ? old.st_mode & ACCESSPERMS : narrowed);
  }
  std::ignore = fchown(draft, old.st_uid, -1);
}

}  // namespace

absl::StatusOr<OutputFile> OutputFile::Create(const std::string& path) {
  // This also fails on a link that the system forbids this process to follow.
  struct stat old;
  const bool exists = stat(path.c_str(), &old) == 0;
  if (!exists && errno != ENOENT) return SystemError(path);
  if (exists && !S_ISREG(old.st_mode)) return Invalid("%s: not a regular file", path);

  OutputFile file(path);
  file.target_ = FollowLinks(path);
  std::string draft = absl::StrFormat("%s.%08x.tmp", file.target_, std::random_device()());
  file.descriptor_ = open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                          exists ? old.st_mode & S_IRWXU : DEFFILEMODE);
  if (file.descriptor_ < 0) return SystemError(path);
  file.draft_ = std::move(draft);
  if (exists) CopyAccess(path, old, file.descriptor_);
  return file;
}

OutputFile::~OutputFile() {
  if (!draft_.empty()) unlink(draft_.c_str());
  if (descriptor_ >= 0) close(descriptor_);
}

absl::Status OutputFile::Write(std::string_view bytes, int64_t offset) {
  while (!bytes.empty()) {
    LIMBER_RETURN_IF_ERROR(InterruptScope::Check());
    const ssize_t written = TEMP_FAILURE_RETRY(
        pwrite(descriptor_, bytes.data(), std::min(bytes.size(), kLargestWrite), offset));
    if (written < 0) return SystemError(path_);
    // The disk can start now, which shortens the wait in Commit.
    if (written >= kLeastEarlyWrite)
      sync_file_range(descriptor_, offset, written, SYNC_FILE_RANGE_WRITE);
    bytes.remove_prefix(written);
    offset += written;
  }
  return absl::OkStatus();
}

absl::Status OutputFile::Commit() {
  if (fsync(descriptor_) != 0 || std::rename(draft_.c_str(), target_.c_str()) != 0) {
    return SystemError(path_);
  }
  draft_.clear();
  return absl::OkStatus();
}

absl::Status ReplaceFile(const std::string& path, absl::Span<const std::string_view> pieces) {
  LIMBER_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(path));
  int64_t offset = 0;
  for (const std::string_view piece : pieces) {
    LIMBER_RETURN_IF_ERROR(file.Write(piece, offset));
    offset += std::ssize(piece);
  }
  return file.Commit();
}

}  // namespace limber
