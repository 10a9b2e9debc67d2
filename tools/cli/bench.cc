// limber bench: the time of whole calls through the public API, freeing the result included.
#include <algorithm>
#include <chrono>

#include "limber/virtual_machine.h"
#include "tools/cli/commands.h"
#include "tools/cli/inputs.h"
#include "tools/cli/model.h"
#include "tools/common/failure.h"
#include "tools/common/text.h"

namespace limber::tools::cli {
namespace {

constexpr double kWarmUpNanoseconds = 1e8;
constexpr double kMeasuredNanoseconds = 1e9;
// Shorter calls are timed in batches, so that reading the clock does not show.
constexpr double kShortestSampleNanoseconds = 1e5;
constexpr size_t kFewestSamples = 5;

}  // namespace

void BenchCommand(const Options& options) {
  const EntryPoint function = OpenFunction(options);
  const std::vector<Value> arguments = ReadInputs(function.signature(), options);
  VirtualMachine machine(options.machine());
  const auto time_calls = [&](int64_t count) {
    const auto start = std::chrono::steady_clock::now();
    for (int64_t i = 0; i < count; ++i) OrFail(machine.Call(function, arguments).status());
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start)
        .count();
  };

  time_calls(1);  // The first call also sizes the arena and starts the threads.
  const auto [launches, uploads, downloads, waits] = machine.device_traffic();
  int64_t batch = 1;
  for (double spent = 0; spent < kWarmUpNanoseconds;) {
    const double elapsed = time_calls(batch);
    if (elapsed < kShortestSampleNanoseconds) batch *= 2;
    spent += elapsed;
  }
  std::vector<double> samples;
  for (double spent = 0; spent < kMeasuredNanoseconds || samples.size() < kFewestSamples;) {
    const double elapsed = time_calls(batch);
    samples.push_back(elapsed / static_cast<double>(batch));
    spent += elapsed;
  }

  std::ranges::sort(samples);
  const double median = samples[samples.size() / 2];
  const double p90 = samples[samples.size() * 9 / 10];
  const int64_t calls = batch * std::ssize(samples);
  const bool is_on_device = function.module().device() != kHost;
  if (options.json) {
    absl::PrintF(
        R"({"median_ns": %.1f, "min_ns": %.1f, "p90_ns": %.1f, "calls": %d, "threads": %d)", median,
        samples[0], p90, calls, machine.threads());
    if (is_on_device) {
      absl::PrintF(R"(, "device": {"launches": %d, "uploads": %d, "downloads": %d, "waits": %d})",
                   launches, uploads, downloads, waits);
    }
    absl::PrintF("}\n");
  } else {
    absl::PrintF("%s: median %s, min %s, p90 %s per call (calls: %d, threads: %d)\n",
                 function.signature().name, TimeText(median), TimeText(samples[0]), TimeText(p90),
                 calls, machine.threads());
    if (is_on_device) {
      absl::PrintF("per call: launches %d, uploads %d, downloads %d, waits %d\n", launches, uploads,
                   downloads, waits);
    }
  }
}

}  // namespace limber::tools::cli
