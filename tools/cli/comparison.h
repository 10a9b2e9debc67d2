// Runs a call beside a baseline, and measures each value that both have.
#ifndef LIMBER_TOOLS_CLI_COMPARISON_H_
#define LIMBER_TOOLS_CLI_COMPARISON_H_

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "limber/source_location.h"
#include "limber/virtual_machine.h"
#include "tools/cli/difference.h"
#include "tools/common/numpy_files.h"

namespace limber::tools::cli {

struct Call {
  std::string label;  // For errors.
  EntryPoint function;
  std::vector<Value> arguments;
  MachineOptions machine;
};

// The values that a call should compute.
struct Baseline {
  // A variable's identity, and how often it has come up before.
  using Key = std::pair<std::string, int64_t>;

  static Baseline Of(const Call& call);
  // Each array is named after a result, or after a variable, whose last value it is.
  static Baseline Of(const std::vector<NamedArray>& arrays, const Call& call);

  std::map<Key, Value> values;
  std::vector<NamedArray> results;
  bool is_saved = false;      // Then each value was asked for, and counts as a result does.
  bool is_cut_short = false;  // It left out later values, to stay within its memory.
  std::vector<std::string> unmatched;  // Arrays that the call has no value for.
};

struct Comparison {
  struct Entry {
    std::string name;
    SourceLocation location;
    Difference difference;
    // The relative error that is left when all earlier values are replaced by the baseline's.
    double own_error = 0;
  };

  // Throws Failure if the call fails.
  Comparison(const Call& call, const Baseline& baseline, const Tolerance& tolerance);

  bool passes() const;

  std::vector<Entry> values;  // In the order in which they were computed.
  std::vector<Entry> results;
  bool counts_values;
};

}  // namespace limber::tools::cli

#endif  // LIMBER_TOOLS_CLI_COMPARISON_H_
