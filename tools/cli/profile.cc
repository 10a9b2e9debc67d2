// limber profile: a call's time by kernel, by builtin, by source line and by module.
#include <map>

#include "absl/strings/str_cat.h"
#include "limber/profiler.h"
#include "tools/cli/commands.h"
#include "tools/cli/inputs.h"
#include "tools/cli/model.h"
#include "tools/cli/profile_groups.h"
#include "tools/cli/profile_page.h"
#include "tools/cli/trace.h"
#include "tools/common/failure.h"
#include "tools/common/text.h"

namespace limber::tools::cli {
namespace {

constexpr size_t kMostRows = 25;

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

// A PyTorch module's time includes that of the modules inside it, which follow it in the table.
void PrintModules(const Profile& profile, double total) {
  constexpr double kLeastShare = 0.01;
  std::vector<std::string> order;
  std::map<std::string, double> times;
  for (const Site& site : profile.sites) {
    const std::string& path = site.location.layer;
    for (size_t end = 0; end < path.size();) {
      end = path.find('.', end + 1);
      const auto [entry, is_new] = times.try_emplace(path.substr(0, end), 0);
      if (is_new) order.push_back(entry->first);
      entry->second += site.time;
    }
  }
  Rows rows = {{"module", "time", "share"}};
  for (const std::string& path : order) {
    if (const double time = times.at(path); time >= kLeastShare * total)
      rows.push_back({path, TimeText(time), Share(time, total)});
  }
  if (rows.size() > 1) absl::PrintF("\n%s", Printable(TableText(rows, "lrr")));
}

}  // namespace

void ProfileCommand(const Options& options) {
  RequireSeparateOutput(options, options.output);
  RequireSeparateOutput(options, options.page);
  const EntryPoint function = OpenFunction(options);
  const Profile profile =
      OrFail(ProfileCall(function, ReadInputs(function.signature(), options), options.machine()));

  const double total = TotalTime(profile);
  double overhead = profile.entry_time;
  for (const Site& site : profile.sites) {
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
  const auto other = [](const Site& site) {
    return site.kind == Callee::Kind::kKernel ? "" : site.name;
  };
  const auto line = [](const Site& site) {
    return site.location.source.empty() ? site.function : LineText(site.location);
  };
  PrintTable("kernel", "shapes", GroupByKernel(profile), total);
  std::vector<Group> others = GroupBy(profile, other, name);
  others.push_back({"entry and exit", profile.entry_time, 1});
  PrintTable("builtin or other", nullptr, std::move(others), total);
  PrintTable("source", "runs", GroupBy(profile, line, name), total);
  PrintModules(profile, total);

  if (!options.page.empty())
    WritePage(options.page, options.model, profile,
              MeasureRoof(function.module().device(), options.threads));
  if (options.output.empty()) return;
  WriteTrace(options.output, profile);
  if (profile.instructions > std::ssize(profile.events)) {
    absl::PrintF("\nThe trace holds the first %d instructions.\n", profile.events.size());
  }
}

}  // namespace limber::tools::cli
