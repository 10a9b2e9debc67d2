// /proc/self/cgroup names the process's place in each hierarchy, and /proc/self/mountinfo says
// where that hierarchy can be read. A container often mounts only its own part of one.
#include "vm/base/cgroup.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace limber::vm {
namespace {

using Path = std::filesystem::path;
using Words = std::vector<std::string>;

Words Lines(const Path& path) {
  std::ifstream file(path);
  Words lines;
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

struct Mount {
  bool is_unified;  // Version 2, whose one hierarchy has every controller.
  Words options;    // In version 1, these include the controllers.
  Path top;         // The cgroup that `folder` shows.
  Path folder;

  // `controllers` is a line's list in /proc/self/cgroup, which is empty for version 2.
  bool Shows(const Words& controllers) const {
    return controllers.empty() ? is_unified : absl::c_linear_search(options, controllers[0]);
  }
};

std::string Unescaped(const std::string& path) {
  return absl::StrReplaceAll(path,
                             {{"\\040", " "}, {"\\011", "\t"}, {"\\012", "\n"}, {"\\134", "\\"}});
}

// A line is "ID PARENT DEVICE TOP FOLDER ... - TYPE SOURCE OPTIONS".
std::vector<Mount> CgroupMounts(const Path& root) {
  std::vector<Mount> mounts;
  for (const std::string& line : Lines(root / "proc/self/mountinfo")) {
    const Words fields = absl::StrSplit(line, ' ');
    if (fields.size() < 10) continue;
    const std::string& type = fields[fields.size() - 3];
    if (type != "cgroup" && type != "cgroup2") continue;
    mounts.push_back({.is_unified = type == "cgroup2",
                      .options = absl::StrSplit(fields.back(), ','),
                      .top = Unescaped(fields[3]),
                      .folder = root / Path(Unescaped(fields[4])).relative_path()});
  }
  return mounts;
}

// The folders of the process's cgroups, and of every ancestor that a mount shows.
std::vector<Path> CgroupFolders(const Path& root) {
  const std::vector<Mount> mounts = CgroupMounts(root);
  std::vector<Path> folders;
  for (const std::string& line : Lines(root / "proc/self/cgroup")) {
    const Words fields = absl::StrSplit(line, absl::MaxSplits(':', 2));  // ID:CONTROLLERS:CGROUP
    if (fields.size() != 3) continue;
    const Words controllers = absl::StrSplit(fields[1], ',', absl::SkipEmpty());
    const Path cgroup = fields[2];
    for (const Mount& mount : mounts) {
      const auto [unmatched, below] = std::ranges::mismatch(mount.top, cgroup);
      if (!mount.Shows(controllers) || unmatched != mount.top.end()) continue;
      // A cgroup outside the process's cgroup namespace is written with "..".
      if (below != cgroup.end() && *below == "..") continue;
      folders.push_back(mount.folder);
      for (auto name = below; name != cgroup.end(); ++name) {
        folders.push_back(folders.back() / *name);
      }
    }
  }
  return folders;
}

// Version 2 writes "max" for no limit, which is not read as a number.
int64_t MemoryLimit(const Path& folder) {
  int64_t bytes = 0;
  if (std::ifstream(folder / "memory.max") >> bytes) return bytes;
  // Version 1 reports here the limits of ancestors that the mount hides.
  for (const std::string& line : Lines(folder / "memory.stat")) {
    absl::string_view rest = line;
    if (absl::ConsumePrefix(&rest, "hierarchical_memory_limit ") &&
        absl::SimpleAtoi(rest, &bytes)) {
      return bytes;
    }
  }
  return std::ifstream(folder / "memory.limit_in_bytes") >> bytes ? bytes : INT64_MAX;
}

int64_t ProcessorLimit(const Path& folder) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(folder / "cpu.max") >> quota >> period)) {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? (quota - 1) / period + 1 : INT64_MAX;
}

}  // namespace

CgroupLimits ReadCgroupLimits(const std::string& root) {
  CgroupLimits limits;
  for (const Path& folder : CgroupFolders(root)) {
    limits.memory_bytes = std::min(limits.memory_bytes, MemoryLimit(folder));
    limits.processors = std::min(limits.processors, ProcessorLimit(folder));
  }
  return limits;
}

int DefaultThreadCount() {
  static const int64_t quota = ReadCgroupLimits().processors;
  cpu_set_t allowed;
  const int64_t processors = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                                 ? CPU_COUNT(&allowed)
                                 : sysconf(_SC_NPROCESSORS_ONLN);
  return static_cast<int>(std::min(processors, quota));
}

}  // namespace limber::vm
