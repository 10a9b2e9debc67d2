// An error grows from layer to layer, which hides where it comes from. So the call runs twice: once
// as it is, and once with each value corrected as soon as it has been measured.
#include "tools/cli/comparison.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "limber/device.h"
#include "limber/observer.h"
#include "tools/cli/results.h"
#include "tools/common/failure.h"

namespace limber::tools::cli {
namespace {

using Key = Baseline::Key;

constexpr int64_t kMostBaselineBytes = int64_t{4} << 30;
constexpr int64_t kBytesOfEntry = 256;

Value OnHost(const Observation& seen) { return OrFail(MoveTo(kHost, seen.tensor)); }

// Shows the values that the call computes, and gives its results.
absl::StatusOr<std::vector<NamedArray>> Watch(
    const Call& call, absl::FunctionRef<void(const Key&, const Observation&)> see) {
  std::map<std::string, int64_t> rounds;
  const auto observer = [&](const Observation& seen) {
    const Key key = {seen.identity, rounds[seen.identity]++};
    if (seen.is_writable) see(key, seen);
  };
  const absl::StatusOr<Value> result =
      ObserveCall(call.function, call.arguments, observer, call.machine);
  if (!result.ok()) return result.status();
  std::vector<NamedArray> arrays;
  for (const auto& [name, value, dtype] : NamedResults(*result, call.function.signature()))
    arrays.push_back({name, About(name, [&] { return AsArray(value, dtype); })});
  return arrays;
}

std::vector<NamedArray> WatchOrFail(const Call& call,
                                    absl::FunctionRef<void(const Key&, const Observation&)> see) {
  return About(call.label, [&] { return OrFail(Watch(call, see)); });
}

const NamedArray* Named(const std::vector<NamedArray>& arrays, const std::string& name) {
  const auto found = std::ranges::find(arrays, name, &NamedArray::name);
  return found != arrays.end() ? &*found : nullptr;
}

}  // namespace

Baseline Baseline::Of(const Call& call) {
  Baseline baseline;
  int64_t bytes = 0;
  baseline.results = WatchOrFail(call, [&](const Key& key, const Observation& seen) {
    bytes += seen.tensor.byte_size() + kBytesOfEntry;
    baseline.is_cut_short = bytes > kMostBaselineBytes;
    if (!baseline.is_cut_short)
      baseline.values.emplace(key, OrFail(OnHost(seen).Borrowed().Owned()));
  });
  return baseline;
}

Baseline Baseline::Of(const std::vector<NamedArray>& arrays, const Call& call) {
  std::map<std::string, Key> last;
  const std::vector<NamedArray> results =
      WatchOrFail(call, [&](const Key& key, const Observation& seen) { last[seen.name] = key; });
  Baseline baseline = {.is_saved = true};
  for (const auto& [name, array] : arrays) {
    const NamedArray* result = Named(results, name);
    for (size_t i = 0; i < results.size() && result == nullptr; ++i) {
      if (name == absl::StrCat("arr_", i)) result = &results[i];
    }
    if (result != nullptr) baseline.results.push_back({result->name, array});
    const auto value = last.find(result != nullptr ? result->name : name);
    if (value != last.end()) baseline.values.emplace(value->second, array);
    if (result == nullptr && value == last.end()) baseline.unmatched.push_back(name);
  }
  return baseline;
}

Comparison::Comparison(const Call& call, const Baseline& baseline, const Tolerance& tolerance)
    : counts_values(baseline.is_saved) {
  const Tolerance inside = {tolerance.relative, tolerance.absolute,
                            /*follows_scale=*/!baseline.is_saved};
  std::map<Key, size_t> positions;
  const std::vector<NamedArray> actual = WatchOrFail(call, [&](const Key& key,
                                                               const Observation& seen) {
    const auto expected = baseline.values.find(key);
    // Two exports may give one name to different things.
    if (expected == baseline.values.end() ||
        (!baseline.is_saved && expected->second.shape() != seen.tensor.shape()))
      return;
    positions.emplace(key, values.size());
    values.push_back({seen.name, seen.location, Measure(OnHost(seen), expected->second, inside)});
  });

  const bool share_names = std::ranges::all_of(baseline.results, [&](const NamedArray& expected) {
    return Named(actual, expected.name) != nullptr;
  });
  if (!baseline.is_saved && actual.size() != baseline.results.size())
    Fail("the results cannot be paired: there are %d against %d", actual.size(),
         baseline.results.size());
  for (size_t i = 0; const auto& [name, expected] : baseline.results) {
    const NamedArray& result = share_names ? *Named(actual, name) : actual[i++];
    results.push_back({result.name, {}, Measure(result.tensor, expected, tolerance)});
  }

  // A corrected value may make a later check fail. The errors up to there still hold.
  Watch(call, [&](const Key& key, const Observation& seen) {
    if (!positions.contains(key)) return;
    const Value& expected = baseline.values.at(key);
    values[positions.at(key)].own_error = Measure(OnHost(seen), expected, inside).relative;
    if (expected.is_tensor() && expected.shape() == seen.tensor.shape())
      OrFail(CopyElements(seen.tensor, Converted(expected, seen.tensor.dtype())));
  }).IgnoreError();
}

bool Comparison::passes() const {
  const auto pass = [](const Entry& entry) { return entry.difference.complaint.empty(); };
  return std::ranges::all_of(results, pass) &&
         (!counts_values || std::ranges::all_of(values, pass));
}

}  // namespace limber::tools::cli
