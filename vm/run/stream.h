// Stream: one VM's use of a device. Kernels are queued and not waited for, so a failure in one is
// found at the next wait.
#ifndef LIMBER_VM_RUN_STREAM_H_
#define LIMBER_VM_RUN_STREAM_H_

#include <vector>

#include "vm/device/device_arena.h"
#include "vm/run/program.h"

namespace limber::vm {

class Stream {
 public:
  // The host gets no further ahead of the device than this, which bounds the queue's memory.
  static constexpr size_t kMostQueued = 4096;

  // `budget` and `traffic` must outlive it.
  Stream(int device, MemoryBudget& budget, DeviceTraffic& traffic);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  int device() const { return device_; }
  int64_t idle_bytes() const { return arena_->idle_bytes(); }

  // If this succeeds, EndCall must follow. What comes next needs a call in progress.
  absl::Status StartCall();
  void EndCall();

  absl::StatusOr<Value> Allocate(int64_t bytes) { return arena_->Allocate(bytes); }
  absl::Status Copy(const Value& to, const Value& from);
  // To the host or to this device. The weights of `program` are on both already.
  absl::StatusOr<Value> Move(int device, const Value& value, const Program& program);

  // Once this has failed, it goes on failing until the call ends.
  absl::Status Wait();

  // After a kernel's failure: its call, and the place to blame. Otherwise null.
  const DeviceCall* failed_call() const { return failed_call_; }
  const Location* failed_location() const { return failed_location_; }

  // The kernel of a DeviceCall, which is slot 0. `context` is a PoolContext that has a stream.
  static int32_t CallKernel(Slot* slots, KernelContext* context);

 private:
  static int32_t Launch(KernelContext* context, int64_t entry, int64_t groups, const Slot* slots);
  absl::Status Queue(int64_t entry, int64_t groups, const Slot* slots);
  absl::Status ReadReport();

  const int device_;
  MemoryBudget& budget_;
  DeviceTraffic& traffic_;
  DeviceArena* arena_;
  Value report_;  // A DeviceReport on the device, or none if it must be made afresh.
  std::vector<Slot> slots_;
  const DeviceCall* calling_ = nullptr;
  std::vector<const DeviceCall*> queued_;  // By launch, since the last wait.
  std::vector<Value> programs_;            // Keeps those alive.
  bool has_queued_copy_ = false;
  absl::Status failure_;
  const DeviceCall* failed_call_ = nullptr;
  const Location* failed_location_ = nullptr;
};

}  // namespace limber::vm

#endif  // LIMBER_VM_RUN_STREAM_H_
