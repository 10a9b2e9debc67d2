// How the VM calls a kernel. This is part of the module file format, because stored code cannot be
// migrated: KernelContext only ever grows at its end.
//
// Kernel code may refer to no external symbols but these, which the loader defines:
//   - memcpy, memmove and memset;
//   - libm's double and float (suffix f) exp, exp2, exp10, expm1, log, log2, log10, log1p, pow,
//     ldexp, fmod, fmin, fmax, erf, sqrt, sin, cos, sincos, tan, asin, acos, atan, atan2, sinh,
//     cosh, tanh, asinh, acosh, atanh, floor, ceil, trunc, round, nearbyint, rint, roundeven, fma;
//   - the conversions that LLVM emits for 16-bit floats: __extendhfsf2, __truncsfhf2,
//     __truncdfhf2, __truncsfbf2 and __truncdfbf2.
#ifndef LIMBER_VM_FORMAT_KERNEL_ABI_H_
#define LIMBER_VM_FORMAT_KERNEL_ABI_H_

#include <cstdint>
#include <memory>

namespace limber::vm {

// It rises whenever the context grows, so that an older runtime refuses the module.
inline constexpr uint32_t kKernelAbiVersion = 2;

// One argument. Every integer and bool scalar is widened to `integer`, every float to `real`.
union Slot {
  void* address;
  int64_t integer;
  double real;
};
static_assert(sizeof(Slot) == 8);

enum class SlotKind : uint8_t { kAddress, kInteger, kReal };

// A kernel or task returns kKernelOk, or kCheckFailed after filling in the context it was given.
// It passes on any other status that the context's functions return.
inline constexpr int32_t kKernelOk = 0;
inline constexpr int32_t kCheckFailed = 1;
inline constexpr int32_t kInterrupted = 2;   // From `parallel_for` or `poll`: stop early.
inline constexpr int32_t kDeviceFailed = 3;  // From `launch`.

// Cost is counted in float operations of a vectorised loop: 100,000 take about a microsecond.
// Below this total, a kernel calls its task itself.
inline constexpr int64_t kSerialCost = 1'000'000;

// The most stack that a task may use.
inline constexpr int64_t kTaskStackBytes = int64_t{512} << 10;

struct KernelContext;

// Runs iterations [begin, end).
using Task = int32_t (*)(void* closure, KernelContext* context, int64_t begin, int64_t end);

struct KernelContext {
  int64_t failed_check;  // An index into the module's check table.
  int64_t failed_values[2];
  // Runs `task` over [0, count), in pieces and on threads of its choice. `cost` is that of one
  // iteration. If pieces fail, the lowest one's failure is copied here and its status returned.
  int32_t (*parallel_for)(KernelContext* context, Task task, void* closure, int64_t count,
                          int64_t cost);
  // Queues an entry of the module's device code, on `groups` groups of threads. Only a kernel that
  // is not a host function, in a module for a device, may call this.
  int32_t (*launch)(KernelContext* context, int64_t entry, int64_t groups, const Slot* slots);
  // Asks whether to go on. A kernel or task that runs long calls this many times a second.
  // Since version 2.
  int32_t (*poll)(KernelContext* context);
};

// An entry takes the address of a DeviceReport, the number of its launch, and then the slots that
// were given to `launch`. Those hold a scalar's own bits. OpenCL passes an address as two words, a
// buffer and an offset.
inline constexpr int kEntryHeaderSlots = 2;

// The first thread to fail fills this in. Later launches may then do nothing.
struct DeviceReport {
  uint32_t launch;  // 0 while nothing has failed.
  uint64_t check;
  int64_t values[2];
};

using KernelFunction = int32_t (*)(Slot* slots, KernelContext* context);

// A kernel written in C++. It gets `state` as slot 0, before its declared slots.
struct HostKernel {
  KernelFunction function = nullptr;
  std::shared_ptr<void> state;
};

// A context that runs every task on the calling thread, and never interrupts.
inline KernelContext SerialContext() {
  const auto in_turn = [](KernelContext* context, Task task, void* closure, int64_t count,
                          int64_t /*cost*/) {
    return count > 0 ? task(closure, context, 0, count) : kKernelOk;
  };
  return {.parallel_for = in_turn, .poll = [](KernelContext* /*context*/) { return kKernelOk; }};
}

}  // namespace limber::vm

#endif  // LIMBER_VM_FORMAT_KERNEL_ABI_H_
