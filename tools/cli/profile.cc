// limber profile: a call's time by kernel, by builtin and by source line.
#include <algorithm>
#include <map>
#include <set>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "limber/profiler.h"
#include "tools/cli/commands.h"
#include "tools/cli/inputs.h"
#include "tools/cli/model.h"
#include "tools/cli/trace.h"
#include "tools/common/failure.h"
#include "tools/common/text.h"

namespace limber::tools::cli {
namespace {

using Site = Profile::Site;

constexpr size_t kMostRows = 25;

// The sum of some sites.
struct Group {
  std::string name;
  double time = 0;
  int64_t calls = 0;
  std::optional<double> float_operations = 0;
  std::optional<double> bytes_moved = 0;
  std::string detail = {};
  std::set<std::string> details = {};
};

void Add(std::optional<double>& total, std::optional<double> more) {
  total = total && more ? std::optional(*total + *more) : std::nullopt;
}

// Slowest first. A site with an empty key is left out.
std::vector<Group> GroupBy(const Profile& profile, absl::FunctionRef<std::string(const Site&)> key,
                           absl::FunctionRef<std::string(const Site&)> detail) {
  std::map<std::string, Group> by_name;
  for (const Site& site : profile.sites) {
    const std::string name = key(site);
    if (name.empty()) continue;
    Group& group = by_name.try_emplace(name, Group{name}).first->second;
    group.time += site.time;
    // A line is entered once, however many instructions it has.
    group.calls = name == site.name ? group.calls + site.calls : std::max(group.calls, site.calls);
    if (site.is_overhead) continue;
    Add(group.float_operations, site.float_operations);
    Add(group.bytes_moved, site.bytes_moved);
    if (group.details.empty()) group.detail = detail(site);
    group.details.insert(detail(site));
  }
  std::vector<Group> groups;
  for (auto& [name, group] : by_name) groups.push_back(std::move(group));
  std::ranges::sort(groups, std::greater(), &Group::time);
  return groups;
}

std::string Share(double part, double whole) {
  return absl::StrFormat("%.1f%%", whole > 0 ? 100 * part / whole : 0);
}

// Per nanosecond, which is billions per second.
std::string Rate(std::optional<double> amount, double time) {
  return amount.value_or(0) > 0 && time > 0 ? absl::StrFormat("%.1f", *amount / time) : "-";
}

void PrintTable(const char* subject, const char* detail, std::vector<Group> groups, double total) {
  if (groups.empty()) return;
  if (groups.size() > kMostRows) {
    Group rest = {absl::StrCat(groups.size() - (kMostRows - 1), " others")};
    for (; groups.size() >= kMostRows; groups.pop_back()) {
      rest.time += groups.back().time;
      rest.calls += groups.back().calls;
    }
    groups.push_back(std::move(rest));
  }
  Rows rows = {{subject, "calls", "time", "share"}};
  if (detail != nullptr) rows[0].insert(rows[0].end(), {"GOP/s", "GB/s", detail});
  for (const Group& group : groups) {
    rows.push_back(
        {group.name, absl::StrCat(group.calls), TimeText(group.time), Share(group.time, total)});
    if (detail == nullptr) continue;
    const std::string more =
        group.details.size() > 1 ? absl::StrCat(" and ", group.details.size() - 1, " more") : "";
    rows.back().insert(rows.back().end(),
                       {Rate(group.float_operations, group.time),
                        Rate(group.bytes_moved, group.time), group.detail + more});
  }
  absl::PrintF("\n%s", Printable(TableText(rows, "lrrrrrl")));
}

}  // namespace

void ProfileCommand(const Options& options) {
  RequireSeparateOutput(options);
  const EntryPoint function = OpenFunction(options);
  const Profile profile = OrFail(ProfileCall(function, ReadInputs(function.signature(), options),
                                             {.threads = options.threads}));

  double total = profile.entry_time;
  double overhead = profile.entry_time;
  for (const Site& site : profile.sites) {
    total += site.time;
    if (site.is_overhead) overhead += site.time;
  }
  absl::PrintF(
      "%s",
      TableText({{"measured",
                  absl::StrCat(TimeText(profile.measured_time), " per call, without the profiler")},
                 {"profiled", absl::StrCat(TimeText(total), " in ", profile.instructions,
                                           " instructions, over ", profile.runs, " runs")},
                 {"VM's share", absl::StrCat(TimeText(overhead), ", or ", Share(overhead, total))},
                 {"peak memory", BytesText(profile.peak_bytes) + ", without weights and inputs"}},
                "ll"));

  const auto name = [](const Site& site) { return site.name; };
  const auto shapes = [](const Site& site) { return site.shapes; };
  const auto kernel = [](const Site& site) {
    return site.kind == Callee::Kind::kKernel ? site.name : "";
  };
  const auto other = [](const Site& site) {
    return site.kind == Callee::Kind::kKernel ? "" : site.name;
  };
  const auto line = [](const Site& site) {
    return site.location.source.empty() ? site.function : LineText(site.location);
  };
  PrintTable("kernel", "shapes", GroupBy(profile, kernel, shapes), total);
  std::vector<Group> others = GroupBy(profile, other, name);
  others.push_back({"entry and exit", profile.entry_time, 1});
  PrintTable("builtin or other", nullptr, std::move(others), total);
  PrintTable("source", "runs", GroupBy(profile, line, name), total);

  if (options.output.empty()) return;
  WriteTrace(options.output, profile);
  if (profile.instructions > std::ssize(profile.events)) {
    absl::PrintF("\nThe trace holds the first %d instructions.\n", profile.events.size());
  }
}

}  // namespace limber::tools::cli
