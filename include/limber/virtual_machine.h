// VirtualMachine: runs modules' functions.
#ifndef LIMBER_VIRTUAL_MACHINE_H_
#define LIMBER_VIRTUAL_MACHINE_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "limber/device.h"
#include "limber/module.h"
#include "limber/value.h"

namespace limber {

namespace vm {
class Interpreter;
}  // namespace vm

inline constexpr int kMaxThreads = 256;

struct MachineOptions {
  // The most threads that one kernel uses. 0 is what affinity and the cgroup's quota allow.
  int threads = 0;
  // Bytes of frames, temporaries and live results. 0 is the cgroup's limit, else the machine's.
  int64_t memory_limit = 0;
  // Tail calls do not count.
  int max_call_depth = 200'000;
  // Is given what the program prints, in whole lines, on the calling thread. By default that goes
  // to standard output.
  std::function<void(std::string_view)> print = nullptr;
  // If set, a kernel also uses no more threads than this holds as it starts, so that VMs can share
  // the cores as they come and go. It must outlive the VM.
  const std::atomic<int>* thread_limit = nullptr;
  // If set, random operators that have no seed of their own follow this one, so that a fresh VM
  // repeats them.
  std::optional<uint64_t> random_seed = std::nullopt;
};

// Ends the calls that watch it, now and later. Safe from any thread, and in a signal handler.
class Cancellation {
 public:
  void Cancel() { cancelled_.store(true, std::memory_order_relaxed); }
  void Reset() { cancelled_.store(false, std::memory_order_relaxed); }
  bool cancelled() const { return cancelled_.load(std::memory_order_relaxed); }

 private:
  std::atomic<bool> cancelled_{false};
};

// A time too far off for the clock is never reached.
std::chrono::steady_clock::time_point DeadlineAfter(double seconds);

// `deadline`, `cancellation` and `poll` are looked at between instructions, and many times a second
// inside a long kernel. Work that is already queued on a device first runs to its end.
struct CallOptions {
  // If not empty, one tensor for each tensor of the result, with tuples flattened. Each must have
  // its result's dtype and shape, and overlap no argument and no other. The call fills them and
  // returns none. After an error their contents are unspecified.
  absl::Span<const Value> outputs = {};
  // Past it, the call fails with kDeadlineExceeded.
  std::optional<std::chrono::steady_clock::time_point> deadline = std::nullopt;
  // Once cancelled, the call fails with kCancelled.
  const Cancellation* cancellation = nullptr;
  // Runs on the calling thread about every 20 ms. An error from it ends the call.
  absl::Status (*poll)() = nullptr;
  // Results that were computed on a device stay there. Otherwise they come to the host.
  bool keep_on_device = false;
};

// One thread's frames and arena. It is cheap to make and can run functions of any module, but only
// one call at a time. After an error it is as usable as before.
class VirtualMachine {
 public:
  explicit VirtualMachine(const MachineOptions& options = {});
  VirtualMachine(VirtualMachine&&) noexcept;
  VirtualMachine& operator=(VirtualMachine&&) noexcept;
  ~VirtualMachine();

  // The arguments are borrowed for the call. The result owns its memory, aliases no argument or
  // constant, and may outlive this VM and the module.
  absl::StatusOr<Value> Call(const EntryPoint& function, absl::Span<const Value> arguments);
  absl::StatusOr<Value> Call(const EntryPoint& function, absl::Span<const Value> arguments,
                             const CallOptions& options);
  // The same for a function value: a closure that a call returned, or EntryPoint::AsValue().
  absl::StatusOr<Value> Invoke(const Value& function, absl::Span<const Value> arguments,
                               const CallOptions& options = {});

  int threads() const;
  // Bytes held between calls for frames and temporaries.
  int64_t arena_bytes() const;
  DeviceTraffic device_traffic() const;

 private:
  friend class Execution;

  std::unique_ptr<vm::Interpreter> interpreter_;
};

}  // namespace limber

#endif  // LIMBER_VIRTUAL_MACHINE_H_
