// Times each instruction of a call.
#ifndef LIMBER_PROFILER_H_
#define LIMBER_PROFILER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "limber/execution.h"
#include "limber/source_location.h"

namespace limber {

// Every figure is for one call, and every time is in nanoseconds.
struct Profile {
  // One instruction that ran.
  struct Site {
    std::string function;
    int instruction = 0;
    SourceLocation location;
    Callee::Kind kind = Callee::Kind::kNothing;
    std::string name;    // The callee's, or else the opcode's.
    std::string shapes;  // Of a kernel when it first ran: "(2, 3), (3,) -> (2, 3)".
    // Whether it is the VM's own work: anything but a tensor kernel or the embedder's function.
    bool is_overhead = true;
    int64_t calls = 0;
    double time = 0;
    // For a kernel, unless they depend on data.
    std::optional<double> float_operations = std::nullopt;
    std::optional<double> bytes_moved = std::nullopt;
  };

  struct Event {
    int site;
    int depth;  // Of its frame, from 1.
    double start;
    double time;
    int64_t live_bytes;  // Once it has run.
  };

  // A tensor in the VM's arena, where the memory plan has put it.
  struct Temporary {
    std::string name;  // Empty if the source has none for it.
    std::string description;
    int64_t offset;
    int64_t bytes;
    int written;  // The event that computes it,
    int last_read;
  };

  static constexpr size_t kMostEvents = 100'000;

  std::vector<Site> sites;             // In the order in which they first ran.
  std::vector<Event> events;           // The start of one run.
  std::vector<Temporary> temporaries;  // Of those events.
  int64_t instructions = 0;            // How many ran.
  double entry_time = 0;     // Starting and ending the call, which belongs to no instruction.
  double measured_time = 0;  // Of whole calls that ran in turn with the profiled ones.
  int64_t peak_bytes = 0;    // Frames, temporaries and results.
  int runs = 0;
};

// Makes the call repeatedly, for about `seconds`, so it must do the same work each time. What it
// prints is dropped. A time is the mean over the middle half of the runs, less the clock's own
// cost.
absl::StatusOr<Profile> ProfileCall(const EntryPoint& function, absl::Span<const Value> arguments,
                                    MachineOptions options = {}, double seconds = 1);

}  // namespace limber

#endif  // LIMBER_PROFILER_H_
