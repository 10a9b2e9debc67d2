// A group's work is unknown if that of any kernel in it is.
#include "tools/cli/profile_groups.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_format.h"

namespace limber::tools::cli {
namespace {

void Add(std::optional<double>& total, std::optional<double> more) {
  total = total && more ? std::optional(*total + *more) : std::nullopt;
}

}  // namespace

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

std::vector<Group> GroupByKernel(const Profile& profile) {
  const auto kernel = [](const Site& site) {
    return site.kind == Callee::Kind::kKernel ? site.name : "";
  };
  return GroupBy(profile, kernel, [](const Site& site) { return site.shapes; });
}

double TotalTime(const Profile& profile) {
  double total = profile.entry_time;
  for (const Site& site : profile.sites) total += site.time;
  return total;
}

std::string Share(double part, double whole) {
  return absl::StrFormat("%.1f%%", whole > 0 ? 100 * part / whole : 0);
}

std::string Rate(std::optional<double> amount, double time) {
  return amount.value_or(0) > 0 && time > 0 ? absl::StrFormat("%.1f", *amount / time) : "-";
}

}  // namespace limber::tools::cli
