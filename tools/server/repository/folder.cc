// Folders are compared by identity, and the kernel resolves every path. A path that is resolved as
// text goes wrong at /proc/PID/root, which reads as "/" but leads into another process's mounts.
#include "tools/server/repository/folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <iterator>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "tools/server/protocol/errors.h"

namespace limber::server {
namespace {

namespace fs = std::filesystem;

constexpr int kMostLinks = 40;  // As in Linux.
constexpr uintmax_t kLargestText = 1 << 20;

bool AreSame(const Path& first, const Path& second) {
  std::error_code ignored;
  return fs::equivalent(first, second, ignored);
}

// The folder itself, and each one above it.
std::vector<Path> Ancestors(Path folder) {
  std::vector<Path> ancestors;
  for (std::error_code ignored; fs::is_directory(folder, ignored); folder /= "..") {
    ancestors.push_back(folder);
    if (AreSame(folder, folder / "..")) break;
  }
  return ancestors;
}

// The folder that holds the file, once its links are followed.
Path HolderOf(Path file) {
  for (int links = 0; fs::is_symlink(file); ++links) {
    if (links == kMostLinks) Refuse("%s: %s", file.string(), std::strerror(ELOOP));
    file = file.parent_path() / fs::read_symlink(file);
  }
  return file.parent_path();
}

// The files of CACHE/REPO/snapshots/REVISION are links into CACHE/REPO/blobs and CACHE/blobs.
std::vector<Path> WithBlobs(const Path& root) {
  for (const Path& folder : Ancestors(root)) {
    if (AreSame(folder, folder / "../snapshots"))
      return {root, folder / "../blobs", folder / "../../blobs"};
  }
  return {root};
}

// A read lease is refused while the file is open for writing. Where leases are not to be had, the
// caller's wait for the file to settle has to do.
bool IsBeingWritten(const Path& path) {
  const int file = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (file < 0) return false;
  const bool is_refused = fcntl(file, F_SETLEASE, F_RDLCK) != 0 && errno == EAGAIN;
  close(file);
  return is_refused;
}

}  // namespace

void Folder::RequireInside(const Path& path) const {
  const Path holder = HolderOf(path);
  if (!fs::exists(holder)) return;  // Opening the file says so best.
  const std::vector<Path> ancestors = Ancestors(holder);
  if (std::ranges::find_first_of(ancestors, WithBlobs(root_), AreSame) == ancestors.end())
    Refuse("%s leads outside the repository", path.string());
}

void Folder::RequireReadable(const Path& path) const {
  RequireInside(path);
  if (IsBeingWritten(path))
    RefuseWith(absl::StatusCode::kAborted, "%s is still being written", path.string());
}

bool Exists(const Path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

std::string ReadText(const Path& path) {
  std::error_code error;
  const uintmax_t size = fs::file_size(path, error);
  if (error) Refuse("%s", error.message());
  if (size > kLargestText) Refuse("it is larger than the limit of %d bytes", kLargestText);
  std::ifstream file(path);
  if (!file) Refuse("%s", std::strerror(errno));
  const std::string text(std::istreambuf_iterator<char>(file), {});
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    Refuse("it is UTF-16; save it as UTF-8");
  return std::string(absl::StripPrefix(text, "\xEF\xBB\xBF"));
}

std::string Fingerprint(const std::vector<Path>& paths) {
  std::string text;
  for (const Path& path : paths) {
    struct stat status = {};
    stat(path.c_str(), &status);
    absl::StrAppend(&text, status.st_ino, " ", status.st_size, " ", status.st_ctim.tv_sec, ".",
                    status.st_ctim.tv_nsec, "\n");
  }
  return text;
}

}  // namespace limber::server
