// The table of x86-64 levels and their extensions, and which of them the host has.
#include "vm/base/target.h"

#include <unistd.h>

#include <algorithm>
#include <bitset>
#include <cstdlib>
#include <iterator>
#include <span>

#include "absl/strings/str_join.h"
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

// No level promises these dot-product instructions.
struct Extension {
  const char* name;
  int lowest_level;
  bool (*is_on_host)();
};

constexpr Extension kExtensions[] = {
    {"avxvnni", 2, [] { return __builtin_cpu_supports("avxvnni") != 0; }},
    {"avx512vnni", 3, [] { return __builtin_cpu_supports("avx512vnni") != 0; }},
    {"avx512bf16", 3, [] { return __builtin_cpu_supports("avx512bf16") != 0; }},
};

struct Processor {
  int level = 0;
  std::bitset<std::size(kExtensions)> extensions = {};
};

// The position in `table` of the entry called `name`, or else -1.
int Find(const auto& table, std::string_view name) {
  const auto found = std::ranges::find(table, name, [](const auto& entry) { return entry.name; });
  return found == std::end(table) ? -1 : static_cast<int>(found - std::begin(table));
}

std::string Names(const auto& table) {
  return absl::StrJoin(table, ", ",
                       [](std::string* text, const auto& entry) { *text += entry.name; });
}

absl::StatusOr<Processor> ParseProcessor(std::string_view name) {
  const std::vector<std::string> parts = absl::StrSplit(std::string(name), '+');
  Processor processor = {Find(kLevels, parts[0])};
  if (processor.level < 0) {
    return Invalid("unknown target '%s'; the targets are native, %s, opencl, cuda", name,
                   Names(kLevels));
  }
  for (const std::string& part : std::span(parts).subspan(1)) {
    const int index = Find(kExtensions, part);
    if (index < 0)
      return Invalid("unknown extension '%s'; the extensions are %s", part, Names(kExtensions));
    const int lowest = kExtensions[index].lowest_level;
    if (processor.level < lowest)
      return Invalid("the extension %s needs %s", part, kLevels[lowest].name);
    processor.extensions.set(index);
  }
  return processor;
}

absl::StatusOr<Processor> Host() {
  Processor host;
  if (__builtin_cpu_supports("x86-64-v2")) host.level = 1;
  if (__builtin_cpu_supports("x86-64-v3")) host.level = 2;
  if (__builtin_cpu_supports("x86-64-v4")) host.level = 3;
  for (size_t i = 0; i < std::size(kExtensions); ++i) {
    host.extensions[i] = host.level >= kExtensions[i].lowest_level && kExtensions[i].is_on_host();
  }
  const char* cap = std::getenv("LIMBER_CPU");
  if (cap == nullptr || *cap == '\0' || std::string_view(cap) == "native") return host;
  const absl::StatusOr<Processor> highest = ParseProcessor(cap);
  if (!highest.ok()) return About("LIMBER_CPU", highest.status());
  return Processor{std::min(host.level, highest->level), host.extensions & highest->extensions};
}

Target TargetOf(const Processor& processor) {
  const Level& level = kLevels[processor.level];
  Target target{level.name,
                level.name,
                {},
                level.vector_bytes,
                level.vector_registers,
                level.typical_l2_bytes};
  for (int i = 0; i <= processor.level; ++i) {
    for (absl::string_view feature : absl::StrSplit(kLevels[i].added_features, ' ')) {
      target.features.emplace_back(feature);
    }
  }
  for (size_t i = 0; i < std::size(kExtensions); ++i) {
    if (processor.extensions[i]) target.features.emplace_back(kExtensions[i].name);
  }
  return target;
}

}  // namespace

int Target::device() const { return DeviceNamed(name).value_or(kHost); }

bool Target::Has(std::string_view feature) const {
  return std::ranges::count(features, feature) > 0;
}

absl::StatusOr<Target> FindTarget(std::string_view name) {
  const bool native = name == "native";
  const bool is_device = DeviceNamed(name).value_or(kHost) != kHost;
  LIMBER_ASSIGN_OR_RETURN(const Processor processor, is_device ? Processor()
                                                     : native  ? Host()
                                                               : ParseProcessor(name));
  Target target = TargetOf(processor);
  target.name = name;
  if (const int64_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); native && bytes > 0) {
    target.l2_bytes = bytes;
  }
  return target;
}

Target WithoutExtensions(Target target) {
  std::erase_if(target.features,
                [](const std::string& name) { return Find(kExtensions, name) >= 0; });
  return target;
}

bool HostCanRun(const Target& target) {
  const absl::StatusOr<Target> host = FindTarget("native");
  return host.ok() && std::ranges::all_of(target.features, [&](const std::string& feature) {
           return host->Has(feature);
         });
}

}  // namespace limber::vm
