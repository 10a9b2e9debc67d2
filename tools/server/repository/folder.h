// Folder: the files of a repository. Nothing outside it is read, whatever its links point to. The
// one exception is a folder in a snapshot of Hugging Face's cache, which includes that cache's
// blobs.
#ifndef LIMBER_TOOLS_SERVER_REPOSITORY_FOLDER_H_
#define LIMBER_TOOLS_SERVER_REPOSITORY_FOLDER_H_

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

namespace limber::server {

using Path = std::filesystem::path;

class Folder {
 public:
  explicit Folder(Path root) : root_(std::move(root)) {}

  const Path& root() const { return root_; }

  // Throws a Refusal if `path` leads outside.
  void RequireInside(const Path& path) const;
  // Throws a Refusal unless `path` lies inside, and nobody has it open for writing.
  void RequireReadable(const Path& path) const;

 private:
  const Path root_;
};

// A link that leads nowhere counts, so that reading it fails and says why.
bool Exists(const Path& path);

// A file of settings, without its byte-order mark. It throws if the file cannot be read.
std::string ReadText(const Path& path);

// Text that changes whenever one of the files does.
std::string Fingerprint(const std::vector<Path>& paths);

}  // namespace limber::server

#endif  // LIMBER_TOOLS_SERVER_REPOSITORY_FOLDER_H_
