// Sums a profile's instructions into groups, for its tables and its page.
#ifndef LIMBER_TOOLS_CLI_PROFILE_GROUPS_H_
#define LIMBER_TOOLS_CLI_PROFILE_GROUPS_H_

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "limber/profiler.h"

namespace limber::tools::cli {

using Site = Profile::Site;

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

// Slowest first. A site with an empty key is left out.
std::vector<Group> GroupBy(const Profile& profile, absl::FunctionRef<std::string(const Site&)> key,
                           absl::FunctionRef<std::string(const Site&)> detail);
// With their shapes as details.
std::vector<Group> GroupByKernel(const Profile& profile);

double TotalTime(const Profile& profile);
// "12.5%".
std::string Share(double part, double whole);
// Per nanosecond, which is billions per second.
std::string Rate(std::optional<double> amount, double time);

}  // namespace limber::tools::cli

#endif  // LIMBER_TOOLS_CLI_PROFILE_GROUPS_H_
