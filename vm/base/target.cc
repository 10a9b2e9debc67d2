// The names of targets, and which of them the host can run.
#include "vm/base/target.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <optional>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "limber/device.h"
#include "vm/base/architectures/architecture.h"
#include "vm/base/errors.h"

namespace limber::vm {
namespace {

struct Processor {
  const Architecture* architecture = &kHostArchitecture;
  int level = 0;
  uint32_t extensions = 0;  // A bit for each of the architecture's.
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

std::optional<Processor> FindLevel(std::string_view name) {
  for (const Architecture* architecture : kArchitectures) {
    if (const int level = Find(architecture->levels, name); level >= 0)
      return Processor{architecture, level};
  }
  return std::nullopt;
}

absl::StatusOr<Processor> ParseProcessor(std::string_view name) {
  const std::vector<std::string> parts = absl::StrSplit(std::string(name), '+');
  std::optional<Processor> processor = FindLevel(parts[0]);
  if (!processor) {
    std::string levels;
    for (const Architecture* architecture : kArchitectures)
      levels += Names(architecture->levels) + ", ";
    return Invalid("unknown target '%s'; the targets are native, %sopencl, cuda", name, levels);
  }
  const auto& [levels, extensions] =
      std::pair(processor->architecture->levels, processor->architecture->extensions);
  for (const std::string& part : std::span(parts).subspan(1)) {
    const int index = Find(extensions, part);
    if (index < 0)
      return Invalid("unknown extension '%s'; the extensions are %s", part, Names(extensions));
    const int lowest = extensions[index].lowest_level;
    if (processor->level < lowest)
      return Invalid("the extension %s needs %s", part, levels[lowest].name);
    processor->extensions |= 1U << index;
  }
  return *processor;
}

absl::StatusOr<Processor> Host() {
  Processor host;
  for (int i = 0; const Level& level : host.architecture->levels) {
    if (level.is_on_host()) host.level = i;
    ++i;
  }
  for (int i = 0; const Extension& extension : host.architecture->extensions) {
    if (host.level >= extension.lowest_level && extension.is_on_host()) host.extensions |= 1U << i;
    ++i;
  }
  const char* cap = std::getenv("LIMBER_CPU");
  if (cap == nullptr || *cap == '\0' || std::string_view(cap) == "native") return host;
  const absl::StatusOr<Processor> highest = ParseProcessor(cap);
  if (!highest.ok()) return About("LIMBER_CPU", highest.status());
  if (highest->architecture != host.architecture)
    return Invalid("LIMBER_CPU: this CPU is %s, so it cannot act as %s",
                   host.architecture->levels[0].name, cap);
  return Processor{host.architecture, std::min(host.level, highest->level),
                   host.extensions & highest->extensions};
}

Target TargetOf(const Processor& processor) {
  const Architecture& architecture = *processor.architecture;
  const Level& level = architecture.levels[processor.level];
  Target target{level.name,
                level.name,
                {},
                level.vector_bytes,
                level.vector_registers,
                level.typical_l2_bytes};
  for (const Level& included : architecture.levels.first(processor.level + 1)) {
    for (absl::string_view feature : absl::StrSplit(included.added_features, ' ')) {
      target.features.emplace_back(feature);
    }
  }
  for (size_t i = 0; i < architecture.extensions.size(); ++i) {
    if ((processor.extensions >> i & 1) != 0)
      target.features.emplace_back(architecture.extensions[i].name);
  }
  return target;
}

}  // namespace

int Target::device() const { return DeviceNamed(name).value_or(kHost); }

const Architecture& Target::architecture() const {
  return *FindLevel(cpu).value_or(Processor{&kX86Architecture}).architecture;
}

const Level& Target::level() const {
  return architecture().levels[FindLevel(cpu).value_or(Processor()).level];
}

bool Target::Has(std::string_view feature) const {
  return std::ranges::count(features, feature) > 0;
}

bool Target::HasInstructionFor(std::string_view product) const {
  return std::ranges::any_of(architecture().dots, [&](const DotInstruction& instruction) {
    return instruction.product == product && Has(instruction.feature);
  });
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

absl::StatusOr<std::vector<Target>> FindTargets(std::string_view names) {
  std::vector<Target> targets;
  for (const absl::string_view name : absl::StrSplit(std::string(names), ',')) {
    LIMBER_ASSIGN_OR_RETURN(Target target,
                            FindTarget(std::string(absl::StripAsciiWhitespace(name))));
    if (target.device() != kHost && names.find(',') != std::string_view::npos)
      return Invalid("a list of targets can name only CPUs, and %s is a GPU's", target.name);
    if (std::ranges::count(targets, target.features, &Target::features) == 0)
      targets.push_back(std::move(target));
  }
  const bool differ = std::ranges::any_of(targets, [&](const Target& target) {
    return target.vector_bytes != targets[0].vector_bytes ||
           target.vector_registers != targets[0].vector_registers;
  });
  for (Target& target : targets) target.shares_panels = differ;
  return targets;
}

Target WithoutExtensions(Target target) {
  const std::span<const Extension> extensions = target.architecture().extensions;
  std::erase_if(target.features,
                [&](const std::string& name) { return Find(extensions, name) >= 0; });
  return target;
}

std::string FullName(const Target& target) {
  std::string name = target.cpu;
  for (const Extension& extension : target.architecture().extensions) {
    if (target.Has(extension.name)) absl::StrAppend(&name, "+", extension.name);
  }
  return name;
}

std::vector<std::string> MissingFeatures(const Target& target, const Target& host) {
  std::vector<std::string> missing = target.features;
  std::erase_if(missing, [&](const std::string& feature) { return host.Has(feature); });
  return missing;
}

}  // namespace limber::vm
