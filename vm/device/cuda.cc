// The CUDA device, through the driver's API. It works in the primary context of device 0, on a
// stream that keeps order with the default one, so that it can share tensors with other libraries.
#include <limits>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "vm/base/errors.h"
#include "vm/base/shared_library.h"
#include "vm/device/device.h"

namespace limber::vm {
namespace {

using Handle = void*;
constexpr int kOutOfMemory = 2;
constexpr int kMemoryPoolsSupported = 115;  // An attribute of a device.

// Declared here, so that building needs no CUDA toolkit. Each returns 0 or an error's number.
struct CudaApi : SharedLibrary {
  CudaApi() : SharedLibrary({"libcuda.so.1"}, "the CUDA driver is missing") {}

  int (*Init)(unsigned) = Find("cuInit");
  int (*GetErrorString)(int, const char**) = Find("cuGetErrorString");
  int (*DeviceGet)(int*, int) = Find("cuDeviceGet");
  int (*DeviceGetAttribute)(int*, int, int) = Find("cuDeviceGetAttribute");
  int (*DeviceGetName)(char*, int, int) = Find("cuDeviceGetName");
  int (*DevicePrimaryCtxRetain)(Handle*, int) = Find("cuDevicePrimaryCtxRetain");
  int (*CtxPushCurrent)(Handle) = Find("cuCtxPushCurrent_v2");
  int (*CtxPopCurrent)(Handle*) = Find("cuCtxPopCurrent_v2");
  int (*StreamCreate)(Handle*, unsigned) = Find("cuStreamCreate");
  int (*StreamSynchronize)(Handle) = Find("cuStreamSynchronize");
  int (*MemAlloc)(DeviceAddress*, size_t) = Find("cuMemAlloc_v2");
  int (*MemFree)(DeviceAddress) = Find("cuMemFree_v2");
  int (*MemAllocAsync)(DeviceAddress*, size_t, Handle) = FindOptional("cuMemAllocAsync");
  int (*MemFreeAsync)(DeviceAddress, Handle) = FindOptional("cuMemFreeAsync");
  int (*MemcpyHtoD)(DeviceAddress, const void*, size_t, Handle) = Find("cuMemcpyHtoDAsync_v2");
  int (*MemcpyDtoH)(void*, DeviceAddress, size_t, Handle) = Find("cuMemcpyDtoHAsync_v2");
  int (*MemcpyDtoD)(DeviceAddress, DeviceAddress, size_t, Handle) = Find("cuMemcpyDtoDAsync_v2");
  int (*ModuleLoadData)(Handle*, const void*) = Find("cuModuleLoadData");
  int (*ModuleUnload)(Handle) = Find("cuModuleUnload");
  int (*ModuleGetFunction)(Handle*, Handle, const char*) = Find("cuModuleGetFunction");
  int (*LaunchKernel)(Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                      Handle, void**, void**) = Find("cuLaunchKernel");
};

class CudaDevice final : public Device {
 public:
  absl::Status Open() {
    LIMBER_RETURN_IF_ERROR(cu_.status());
    int id = 0;
    int code = cu_.Init(0);
    if (code == 0) code = cu_.DeviceGet(&id, 0);
    if (code != 0) return absl::UnavailableError("there is no CUDA device: " + ErrorText(code));
    LIMBER_RETURN_IF_ERROR(Check(cu_.DeviceGetName(name_, sizeof name_, id), "name the device"));
    LIMBER_RETURN_IF_ERROR(Check(cu_.DevicePrimaryCtxRetain(&context_, id), "open the device"));
    // A driver that lacks the functions of pools does not know this attribute either.
    int pools = 0;
    has_pools_ = cu_.DeviceGetAttribute(&pools, kMemoryPoolsSupported, id) == 0 && pools != 0;
    return Call("make a stream", cu_.StreamCreate, &stream_, 0);
  }

  std::string name() const override { return name_; }

  int64_t largest_allocation() const override { return std::numeric_limits<int64_t>::max(); }

  absl::StatusOr<DeviceAddress> Allocate(int64_t bytes) override {
    DeviceAddress address = 0;
    const std::string what = absl::StrFormat("allocate %d bytes", bytes);
    LIMBER_RETURN_IF_ERROR(has_pools_
                               ? Call(what.c_str(), cu_.MemAllocAsync, &address, bytes, stream_)
                               : Call(what.c_str(), cu_.MemAlloc, &address, bytes));
    return address;
  }

  void Free(DeviceAddress address) override {
    if (has_pools_) return Call("free memory", cu_.MemFreeAsync, address, stream_).IgnoreError();
    // Queued work may still use the memory, and cuMemFree does not promise to wait for it.
    Wait().IgnoreError();
    Call("free memory", cu_.MemFree, address).IgnoreError();
  }

  // The driver stages pageable memory before it returns. Pinned memory can only be a call's input,
  // and a call ends with a wait.
  absl::Status Upload(DeviceAddress to, const void* from, int64_t bytes) override {
    return Call("copy to the device", cu_.MemcpyHtoD, to, from, bytes, stream_);
  }

  absl::Status Download(void* to, DeviceAddress from, int64_t bytes) override {
    LIMBER_RETURN_IF_ERROR(Call("copy from the device", cu_.MemcpyDtoH, to, from, bytes, stream_));
    return Wait();
  }

  absl::Status Copy(DeviceAddress to, DeviceAddress from, int64_t bytes) override {
    return Call("copy on the device", cu_.MemcpyDtoD, to, from, bytes, stream_);
  }

  absl::Status Wait() override {
    return Call("wait for the device", cu_.StreamSynchronize, stream_);
  }

  absl::StatusOr<std::unique_ptr<DeviceProgram>> Load(const DeviceCode& code) override {
    auto program = std::make_unique<Program>(*this, code);
    LIMBER_RETURN_IF_ERROR(program->Load());
    return program;
  }

  NativeAddress Export(DeviceAddress address) override { return {std::bit_cast<void*>(address)}; }

  absl::StatusOr<DeviceAddress> Import(NativeAddress address) override {
    return std::bit_cast<DeviceAddress>(address.handle) + address.offset;
  }

 private:
  class Program final : public DeviceProgram {
   public:
    Program(const CudaDevice& device, const DeviceCode& code)
        : device_(device), cu_(device.cu_), code_(code) {}
    ~Program() override {
      if (module_ != nullptr) device_.Call("unload", cu_.ModuleUnload, module_).IgnoreError();
    }

    absl::Status Load() {
      LIMBER_RETURN_IF_ERROR(
          device_.Call("load the kernels", cu_.ModuleLoadData, &module_, code_.text.c_str()));
      for (const DeviceEntry& entry : code_.entries) {
        LIMBER_RETURN_IF_ERROR(device_.Call("find a kernel", cu_.ModuleGetFunction,
                                            &kernels_.emplace_back(), module_, entry.name.c_str()));
      }
      return absl::OkStatus();
    }

    absl::Status Launch(int entry, int64_t groups, const Slot* slots) override {
      if (groups > std::numeric_limits<int32_t>::max()) {
        return Exhausted("a kernel needs %d blocks, which is more than CUDA can launch", groups);
      }
      absl::InlinedVector<void*, 16> arguments(code_.entries[entry].slots.size());
      for (void*& argument : arguments) argument = const_cast<Slot*>(slots++);
      return device_.Call("launch a kernel", cu_.LaunchKernel, kernels_[entry], groups, 1, 1,
                          code_.entries[entry].threads, 1, 1, 0, device_.stream_, arguments.data(),
                          nullptr);
    }

   private:
    const CudaDevice& device_;
    const CudaApi& cu_;
    const DeviceCode& code_;
    Handle module_ = nullptr;
    std::vector<Handle> kernels_;
  };

  std::string ErrorText(int code) const {
    const char* text = nullptr;
    cu_.GetErrorString(code, &text);
    return absl::StrFormat("%s (error %d)", text != nullptr ? text : "unknown", code);
  }

  absl::Status Check(int code, const char* what) const {
    if (code == 0) return absl::OkStatus();
    if (code == kOutOfMemory) return Exhausted("the CUDA device is out of memory, to %s", what);
    return absl::InternalError(absl::StrFormat("CUDA failed to %s: %s", what, ErrorText(code)));
  }

  // Leaves the calling thread's own context as it was.
  template <typename Function, typename... Arguments>
  absl::Status Call(const char* what, Function function, Arguments... arguments) const {
    LIMBER_RETURN_IF_ERROR(Check(cu_.CtxPushCurrent(context_), what));
    const int code = function(arguments...);
    Handle popped = nullptr;
    cu_.CtxPopCurrent(&popped);
    return Check(code, what);
  }

  const CudaApi cu_;
  char name_[256] = {};
  Handle context_ = nullptr;
  Handle stream_ = nullptr;
  bool has_pools_ = false;  // Whether memory can be allocated and freed in the stream's order.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> OpenCuda() {
  auto device = std::make_unique<CudaDevice>();
  LIMBER_RETURN_IF_ERROR(device->Open());
  return device;
}

}  // namespace limber::vm
