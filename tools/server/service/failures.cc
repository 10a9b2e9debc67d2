// At the cap, new failures are not kept, and nothing is deleted: the first is often the one to see.
#include "tools/server/service/failures.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "limber/output_file.h"
#include "tools/common/failure.h"
#include "tools/common/replay.h"
#include "tools/server/protocol/errors.h"
#include "tools/server/protocol/quoting.h"

namespace limber::server {
namespace {

namespace fs = std::filesystem;

// More than an archive takes for an array, beside its name and its elements.
constexpr int64_t kBytesAroundArray = 512;

tools::Replay ReplayOf(const Job& job, const absl::Status& error) {
  const Model& model = *job.model;
  const std::string stem =
      absl::StrFormat("%s-%016x", model.identity().name, model.file().checksum);
  tools::Replay replay = {model.identity().name,
                          model.identity().version,
                          model.function().signature().name,
                          stem + ".lmb",
                          model.script().empty() ? "" : stem + ".py",
                          std::string(error.message()),
                          model.memory_limit()};
  for (size_t leaf = 0; const Value& input : job.inputs) {
    const std::string& name = model.interface().names()[leaf++];
    if (input.is(Value::Kind::kNone)) continue;
    if (!input.is_tensor() && !input.is_strings()) Refuse("its input '%s' is an object", name);
    replay.inputs.push_back({name, input});
  }
  return replay;
}

}  // namespace

Failures::Failures(const std::string& folder, int64_t max_bytes)
    : folder_(fs::absolute(folder)), max_bytes_(max_bytes) {
  if (fs::create_directories(folder_)) fs::permissions(folder_, fs::perms::owner_all);
  if (access(folder_.c_str(), W_OK | X_OK) != 0)
    Refuse("%s: cannot write: %s", folder, std::strerror(errno));
}

// The files are counted again when they seem to fill the folder, since some may have been deleted.
bool Failures::HasRoom(int64_t bytes) {
  const bool is_first = next_count_ == Clock::time_point::min();
  if (is_first || (bytes > max_bytes_ - used_bytes_ && Clock::now() >= next_count_)) {
    next_count_ = DeadlineAfter(1);
    used_bytes_ = 0;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
      if (entry.is_regular_file()) used_bytes_ += static_cast<int64_t>(entry.file_size());
    }
  }
  return bytes <= max_bytes_ - used_bytes_;
}

// A file that replaces another takes its permissions. So it is never open to anyone else.
void Failures::Write(const fs::path& path, absl::FunctionRef<void()> write) {
  const int descriptor =
      open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (descriptor < 0) Refuse("%s: %s", path.string(), std::strerror(errno));
  close(descriptor);
  if (const absl::Status written = Attempt(write); !written.ok()) {
    fs::remove(path);
    throw Refusal{written};
  }
  used_bytes_ += static_cast<int64_t>(fs::file_size(path));
}

fs::path Failures::Save(const Job& job, const absl::Status& error) {
  const Model& model = *job.model;
  const tools::Replay replay = ReplayOf(job, error);
  const std::vector<tools::NamedArray> arrays = tools::Pack(replay);
  int64_t bytes = 0;
  for (const auto& [name, array] : arrays)
    bytes += kBytesAroundArray + 2 * std::ssize(name) + array.byte_size();

  const std::lock_guard lock(mutex_);
  if (!HasRoom(bytes)) Refuse("the folder is at its limit of %d bytes", max_bytes_);
  const fs::path path =
      folder_ / absl::StrFormat("%s-%s-%d-%d.npz", replay.model,
                                absl::FormatTime("%Y%m%d-%H%M%S", absl::Now(), absl::UTCTimeZone()),
                                getpid(), ++saved_);
  Write(path, [&] { tools::WriteNpz(path, arrays); });
  const auto keep_once = [&](const std::string& name, int64_t size,
                             absl::FunctionRef<absl::Status(const fs::path&)> write) {
    const fs::path file = folder_ / name;
    std::error_code missing;
    if (name.empty() || fs::file_size(file, missing) == size) return;
    const absl::Status kept = Attempt([&] {
      if (!HasRoom(size)) Refuse("the folder is at its limit of %d bytes", max_bytes_);
      fs::remove(file);
      Write(file, [&] { tools::OrFail(write(file)); });
    });
    if (!kept.ok())
      absl::FPrintF(stderr, "%s was not kept: %s\n", Quoted(file.string()),
                    Quoted(MessageOf(kept)));
  };
  keep_once(replay.module_file, model.file().bytes,
            [&](const fs::path& file) { return model.function().module().Save(file); });
  keep_once(replay.script_file, std::ssize(model.script()),
            [&](const fs::path& file) { return ReplaceFile(file, {model.script()}); });
  return path;
}

absl::Status Failures::Keep(const Job& job, const absl::Status& error) {
  const absl::StatusOr<fs::path> path = Attempt([&] { return Save(job, error); });
  const Identity& identity = job.model->identity();
  absl::FPrintF(stderr, "model %s version %s failed a request, %s: %s\n", Quoted(identity.name),
                identity.version,
                path.ok() ? "kept as " + Quoted(path->string())
                          : "not kept since " + Quoted(MessageOf(path.status())),
                Quoted(MessageOf(error)));
  if (!path.ok()) return error;
  return {error.code(),
          absl::StrCat(error.message(), "\nThe request was kept as ", path->string())};
}

}  // namespace limber::server
