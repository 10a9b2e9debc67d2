// The process's one pool of worker threads, as kernels see it.
#ifndef LIMBER_VM_RUN_THREAD_POOL_H_
#define LIMBER_VM_RUN_THREAD_POOL_H_

#include <atomic>

#include "vm/format/kernel_abi.h"

namespace limber::vm {

class Stream;
class Watch;

// A context whose `parallel_for` uses up to `threads` threads, the caller among them. If another
// caller has the pool, the tasks run on the calling thread alone.
struct PoolContext : KernelContext {
  explicit PoolContext(int threads);

  int threads;
  const std::atomic<int>* thread_limit = nullptr;  // As in MachineOptions.
  Watch* watch = nullptr;    // If set, it may interrupt. Only the calling thread asks it.
  Stream* stream = nullptr;  // Where `launch` queues its work.
};

}  // namespace limber::vm

#endif  // LIMBER_VM_RUN_THREAD_POOL_H_
