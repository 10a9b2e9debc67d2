// A stand-in for libcuda.so.1 that keeps a GPU's memory on the host, and runs no kernels. It
// aborts if memory is freed while queued work may still use it.
//
// HAS_POOLS says whether the GPU supports cuMemAllocAsync. OLD_DRIVER leaves that function out.
#include <stdlib.h>
#include <string.h>

enum { kSuccess = 0, kInvalidValue = 1, kNotSupported = 801, kMemoryPoolsSupported = 115 };

int is_busy;
int live_blocks;

#define GIVES(name, code) \
  int name() { return code; }
GIVES(cuInit, kSuccess)
GIVES(cuDeviceGet, kSuccess)
GIVES(cuDeviceGetName, kSuccess)
GIVES(cuDevicePrimaryCtxRetain, kSuccess)
GIVES(cuCtxPushCurrent_v2, kSuccess)
GIVES(cuCtxPopCurrent_v2, kSuccess)
GIVES(cuGetErrorString, kInvalidValue)
GIVES(cuModuleLoadData, kNotSupported)
GIVES(cuModuleUnload, kNotSupported)
GIVES(cuModuleGetFunction, kNotSupported)
GIVES(cuLaunchKernel, kNotSupported)

// With any flag, the stream would not wait for the legacy default stream.
int cuStreamCreate(void** stream, unsigned flags) { return flags == 0 ? kSuccess : kInvalidValue; }

int cuStreamSynchronize(void* stream) {
  is_busy = 0;
  return kSuccess;
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  if (OLD_DRIVER || attribute != kMemoryPoolsSupported) return kInvalidValue;
  *value = HAS_POOLS;
  return kSuccess;
}

static int Allocate(void** address, size_t bytes) {
  *address = malloc(bytes);
  ++live_blocks;
  return kSuccess;
}

static int Free(void* address) {
  free(address);
  --live_blocks;
  return kSuccess;
}

// A GPU with pools is expected to use them.
int cuMemAlloc_v2(void** address, size_t bytes) {
  return HAS_POOLS ? kNotSupported : Allocate(address, bytes);
}

int cuMemFree_v2(void* address) {
  if (is_busy) abort();
  return Free(address);
}

#if !OLD_DRIVER
int cuMemAllocAsync(void** address, size_t bytes, void* stream) {
  return HAS_POOLS ? Allocate(address, bytes) : kNotSupported;
}

int cuMemFreeAsync(void* address, void* stream) {
  return HAS_POOLS ? Free(address) : kNotSupported;
}
#endif

// As another thread's call would.
void QueueWork() { is_busy = 1; }

#define COPIES(name)                                                 \
  int name(void* to, const void* from, size_t bytes, void* stream) { \
    memcpy(to, from, bytes);                                         \
    QueueWork();                                                     \
    return kSuccess;                                                 \
  }
COPIES(cuMemcpyHtoDAsync_v2)
COPIES(cuMemcpyDtoHAsync_v2)
COPIES(cuMemcpyDtoDAsync_v2)
