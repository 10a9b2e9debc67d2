// The table of x86-64 levels, and which of them the host reaches.
#include "vm/base/target.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <iterator>

#include "absl/strings/str_split.h"
#include "limber/device.h"
#include "vm/base/errors.h"

namespace limber::vm {
namespace {

struct Level {
  const char* name;
  const char* added_features;
  int vector_bytes;
  int vector_registers;
  int64_t typical_l2_bytes;
};

constexpr Level kLevels[] = {
    {"x86-64", "sse2", 16, 16, 256 << 10},
    {"x86-64-v2", "cx16 popcnt sahf sse3 sse4.1 sse4.2 ssse3", 16, 16, 256 << 10},
    {"x86-64-v3", "avx avx2 bmi bmi2 f16c fma lzcnt movbe", 32, 16, 512 << 10},
    {"x86-64-v4", "avx512f avx512bw avx512cd avx512dq avx512vl", 64, 32, 1 << 20},
};

absl::StatusOr<int> FindLevel(std::string_view name) {
  std::string known;
  for (int level = 0; level < std::ssize(kLevels); ++level) {
    if (name == kLevels[level].name) return level;
    absl::StrAppendFormat(&known, ", %s", kLevels[level].name);
  }
  return Invalid("unknown target '%s'; the targets are native%s, opencl, cuda", name, known);
}

absl::StatusOr<int> HostLevel() {
  int level = 0;
  if (__builtin_cpu_supports("x86-64-v2")) level = 1;
  if (__builtin_cpu_supports("x86-64-v3")) level = 2;
  if (__builtin_cpu_supports("x86-64-v4")) level = 3;
  const char* cap = std::getenv("LIMBER_CPU");
  if (cap == nullptr || *cap == '\0' || std::string_view(cap) == "native") return level;
  const absl::StatusOr<int> highest = FindLevel(cap);
  if (!highest.ok()) return About("LIMBER_CPU", highest.status());
  return std::min(level, *highest);
}

Target TargetOf(int index) {
  const Level& level = kLevels[index];
  Target target{level.name,
                level.name,
                {},
                level.vector_bytes,
                level.vector_registers,
                level.typical_l2_bytes};
  for (int i = 0; i <= index; ++i) {
    for (absl::string_view feature : absl::StrSplit(kLevels[i].added_features, ' ')) {
      target.features.emplace_back(feature);
    }
  }
  return target;
}

}  // namespace

int Target::device() const { return DeviceNamed(name).value_or(kHost); }

absl::StatusOr<Target> FindTarget(std::string_view name) {
  const bool native = name == "native";
  const bool is_device = DeviceNamed(name).value_or(kHost) != kHost;
  LIMBER_ASSIGN_OR_RETURN(const int level, is_device ? 0 : native ? HostLevel() : FindLevel(name));
  Target target = TargetOf(level);
  target.name = name;
  if (const int64_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); native && bytes > 0) {
    target.l2_bytes = bytes;
  }
  return target;
}

bool HostCanRun(const Target& target) {
  const absl::StatusOr<Target> host = FindTarget("native");
  return host.ok() && std::ranges::all_of(target.features, [&](const std::string& feature) {
           return std::ranges::count(host->features, feature) > 0;
         });
}

}  // namespace limber::vm
