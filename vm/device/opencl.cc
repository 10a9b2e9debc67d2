// The OpenCL 1.2 device. Its buffers are handles, so an address is a buffer's number and an offset.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "vm/base/errors.h"
#include "vm/base/shared_library.h"
#include "vm/device/device.h"

namespace limber::vm {
namespace {

constexpr int kOffsetBits = 40;
// No pointer has this bit, so the host cannot follow an address by accident.
constexpr DeviceAddress kMark = DeviceAddress{1} << 62;
// A larger upload waits its turn in the queue, to save copying it twice.
constexpr int64_t kLargestStaged = 16 << 20;

struct OpenClApi : SharedLibrary {
  OpenClApi() : SharedLibrary({"libOpenCL.so.1"}, "the OpenCL driver is missing") {}

#define LIMBER_CL(name) decltype(&cl##name) name = Find("cl" #name)
  LIMBER_CL(BuildProgram);
  LIMBER_CL(CreateBuffer);
  LIMBER_CL(CreateCommandQueue);
  LIMBER_CL(CreateContext);
  LIMBER_CL(CreateKernel);
  LIMBER_CL(CreateProgramWithSource);
  LIMBER_CL(EnqueueCopyBuffer);
  LIMBER_CL(EnqueueNDRangeKernel);
  LIMBER_CL(EnqueueReadBuffer);
  LIMBER_CL(EnqueueWriteBuffer);
  LIMBER_CL(Finish);
  LIMBER_CL(GetDeviceIDs);
  LIMBER_CL(GetDeviceInfo);
  LIMBER_CL(GetPlatformIDs);
  LIMBER_CL(GetProgramBuildInfo);
  LIMBER_CL(ReleaseEvent);
  LIMBER_CL(ReleaseKernel);
  LIMBER_CL(ReleaseMemObject);
  LIMBER_CL(ReleaseProgram);
  LIMBER_CL(SetEventCallback);
  LIMBER_CL(SetKernelArg);
#undef LIMBER_CL
};

absl::Status Check(cl_int code, const char* what) {
  if (code == CL_SUCCESS) return absl::OkStatus();
  // Most drivers allocate a buffer when it is first used, so any command may say this.
  if (code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_INVALID_BUFFER_SIZE ||
      code == CL_OUT_OF_RESOURCES || code == CL_OUT_OF_HOST_MEMORY) {
    return Exhausted("the OpenCL device is out of memory (error %d, to %s)", code, what);
  }
  return absl::InternalError(absl::StrFormat("OpenCL failed to %s, with error %d", what, code));
}

// `query` takes the last three arguments of a clGet...Info function.
std::string QueryText(absl::FunctionRef<cl_int(size_t, void*, size_t*)> query) {
  size_t size = 0;
  query(0, nullptr, &size);
  std::vector<char> text(size + 1);
  query(size, text.data(), nullptr);
  return text.data();
}

std::string NameOf(const OpenClApi& cl, cl_device_id device) {
  return QueryText([&](auto... rest) { return cl.GetDeviceInfo(device, CL_DEVICE_NAME, rest...); });
}

// The first whose name contains LIMBER_OPENCL_DEVICE. GPUs come first.
absl::StatusOr<cl_device_id> ChooseDevice(const OpenClApi& cl) {
  constexpr cl_uint kMost = 64;
  const char* wanted = std::getenv("LIMBER_OPENCL_DEVICE");
  cl_platform_id platforms[kMost];
  cl_uint platform_count = 0;
  if (cl.GetPlatformIDs(kMost, platforms, &platform_count) != CL_SUCCESS) platform_count = 0;
  std::vector<std::string> others;
  for (const cl_device_type type :
       {CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ACCELERATOR, CL_DEVICE_TYPE_CPU}) {
    for (cl_platform_id platform : std::span(platforms, std::min(platform_count, kMost))) {
      cl_device_id devices[kMost];
      cl_uint count = 0;
      if (cl.GetDeviceIDs(platform, type, kMost, devices, &count) != CL_SUCCESS) continue;
      for (cl_device_id device : std::span(devices, std::min(count, kMost))) {
        others.push_back(NameOf(cl, device));
        if (wanted == nullptr || absl::StrContains(others.back(), wanted)) return device;
      }
    }
  }
  if (others.empty()) {
    return absl::UnavailableError("there is no OpenCL device; install a GPU's driver, or PoCL");
  }
  return absl::UnavailableError(
      absl::StrFormat("no OpenCL device has '%s', from LIMBER_OPENCL_DEVICE, in its name: %s",
                      wanted, absl::StrJoin(others, ", ")));
}

class OpenClDevice final : public Device {
 public:
  absl::Status Open() {
    LIMBER_RETURN_IF_ERROR(cl_.status());
    LIMBER_ASSIGN_OR_RETURN(id_, ChooseDevice(cl_));
    cl_int code = CL_SUCCESS;
    context_ = cl_.CreateContext(nullptr, 1, &id_, nullptr, nullptr, &code);
    if (code == CL_SUCCESS) queue_ = cl_.CreateCommandQueue(context_, id_, 0, &code);
    if (code == CL_SUCCESS) {
      code = cl_.GetDeviceInfo(id_, CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof largest_allocation_,
                               &largest_allocation_, nullptr);
    }
    return Check(code, "open the device");
  }

  std::string name() const override { return NameOf(cl_, id_); }

  int64_t largest_allocation() const override { return largest_allocation_; }

  absl::StatusOr<DeviceAddress> Allocate(int64_t bytes) override {
    const std::lock_guard lock(mutex_);
    if (unused_.empty()) {
      unused_.push_back(buffers_.size());
      buffers_.emplace_back();
    }
    const size_t number = unused_.back();
    cl_int code = CL_INVALID_BUFFER_SIZE;
    if (bytes >> kOffsetBits == 0 && number < kMark >> kOffsetBits) {
      buffers_[number] = cl_.CreateBuffer(context_, CL_MEM_READ_WRITE, bytes, nullptr, &code);
    }
    // Some drivers give more than they promise, so the limit only explains a refusal.
    if (code != CL_SUCCESS && bytes > largest_allocation_) {
      return Exhausted(
          "the OpenCL device is out of memory: %d bytes in one piece is more than its largest "
          "allocation of %d",
          bytes, largest_allocation_);
    }
    LIMBER_RETURN_IF_ERROR(Check(code, absl::StrFormat("allocate %d bytes", bytes).c_str()));
    unused_.pop_back();
    return kMark | number << kOffsetBits;
  }

  void Free(DeviceAddress address) override {
    const std::lock_guard lock(mutex_);
    cl_.ReleaseMemObject(std::exchange(buffers_[NumberOf(address)], nullptr));
    unused_.push_back(NumberOf(address));
  }

  absl::Status Upload(DeviceAddress to, const void* from, int64_t bytes) override {
    const auto write = [&](cl_bool blocks, const void* source, cl_event* event) {
      return Check(cl_.EnqueueWriteBuffer(queue_, BufferAt(to), blocks, OffsetOf(to), bytes, source,
                                          0, nullptr, event),
                   "copy to the device");
    };
    if (bytes > kLargestStaged) return write(CL_TRUE, from, nullptr);
    auto staged = std::make_unique<std::string>(static_cast<const char*>(from), bytes);
    cl_event written = nullptr;
    LIMBER_RETURN_IF_ERROR(write(CL_FALSE, staged->data(), &written));
    const auto drop = [](cl_event, cl_int, void* copy) { delete static_cast<std::string*>(copy); };
    const cl_int code = cl_.SetEventCallback(written, CL_COMPLETE, drop, staged.release());
    cl_.ReleaseEvent(written);
    return Check(code, "copy to the device");
  }

  absl::Status Download(void* to, DeviceAddress from, int64_t bytes) override {
    return Check(cl_.EnqueueReadBuffer(queue_, BufferAt(from), CL_TRUE, OffsetOf(from), bytes, to,
                                       0, nullptr, nullptr),
                 "copy from the device");
  }

  absl::Status Copy(DeviceAddress to, DeviceAddress from, int64_t bytes) override {
    return Check(cl_.EnqueueCopyBuffer(queue_, BufferAt(from), BufferAt(to), OffsetOf(from),
                                       OffsetOf(to), bytes, 0, nullptr, nullptr),
                 "copy on the device");
  }

  absl::Status Wait() override { return Check(cl_.Finish(queue_), "wait for the device"); }

  absl::StatusOr<std::unique_ptr<DeviceProgram>> Load(const DeviceCode& code) override {
    auto program = std::make_unique<Program>(*this, code);
    LIMBER_RETURN_IF_ERROR(program->Build());
    return program;
  }

  NativeAddress Export(DeviceAddress address) override {
    return {BufferAt(address), OffsetOf(address)};
  }

  absl::StatusOr<DeviceAddress> Import(NativeAddress address) override {
    const std::lock_guard lock(mutex_);
    const size_t number = std::ranges::find(buffers_, address.handle) - buffers_.begin();
    if (address.handle == nullptr || number == buffers_.size()) {
      return Invalid("the OpenCL buffer is not one of Limber's, and contexts share no memory");
    }
    return (kMark | number << kOffsetBits) + address.offset;
  }

 private:
  class Program final : public DeviceProgram {
   public:
    Program(OpenClDevice& device, const DeviceCode& code)
        : device_(device), cl_(device.cl_), code_(code) {}
    ~Program() override {
      for (cl_kernel kernel : kernels_) cl_.ReleaseKernel(kernel);
      if (program_ != nullptr) cl_.ReleaseProgram(program_);
    }

    absl::Status Build() {
      const char* source = code_.text.c_str();
      cl_int code = CL_SUCCESS;
      program_ = cl_.CreateProgramWithSource(device_.context_, 1, &source, nullptr, &code);
      LIMBER_RETURN_IF_ERROR(Check(code, "take the kernels' source"));
      cl_device_fp_config floats = 0;
      cl_.GetDeviceInfo(device_.id_, CL_DEVICE_SINGLE_FP_CONFIG, sizeof floats, &floats, nullptr);
      const char* options = (floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0
                                ? "-w -cl-fp32-correctly-rounded-divide-sqrt"
                                : "-w";
      if (cl_.BuildProgram(program_, 1, &device_.id_, options, nullptr, nullptr) != CL_SUCCESS) {
        const std::string log = QueryText([&](auto... rest) {
          return cl_.GetProgramBuildInfo(program_, device_.id_, CL_PROGRAM_BUILD_LOG, rest...);
        });
        return Invalid("%s cannot compile the module's kernels:\n%s", device_.name(), log);
      }
      for (const DeviceEntry& entry : code_.entries) {
        cl_kernel kernel = cl_.CreateKernel(program_, entry.name.c_str(), &code);
        LIMBER_RETURN_IF_ERROR(Check(code, "find a kernel"));
        kernels_.push_back(kernel);
      }
      return absl::OkStatus();
    }

    absl::Status Launch(int entry, int64_t groups, const Slot* slots) override {
      // A kernel object holds its arguments, so threads take turns.
      const std::lock_guard lock(mutex_);
      cl_uint position = 0;
      cl_int code = CL_SUCCESS;
      const auto pass = [&](const auto& word) {
        if (code == CL_SUCCESS) code = cl_.SetKernelArg(kernels_[entry], position++, 8, &word);
      };
      for (const SlotKind kind : code_.entries[entry].slots) {
        const int64_t word = slots++->integer;
        if (kind == SlotKind::kAddress) pass(device_.BufferAt(word));
        pass(kind == SlotKind::kAddress ? OffsetOf(word) : word);
      }
      LIMBER_RETURN_IF_ERROR(Check(code, "pass a kernel its arguments"));
      const size_t threads = code_.entries[entry].threads;
      const size_t total = threads * groups;
      return Check(cl_.EnqueueNDRangeKernel(device_.queue_, kernels_[entry], 1, nullptr, &total,
                                            &threads, 0, nullptr, nullptr),
                   "launch a kernel");
    }

   private:
    OpenClDevice& device_;
    const OpenClApi& cl_;
    const DeviceCode& code_;
    cl_program program_ = nullptr;
    std::vector<cl_kernel> kernels_;
    std::mutex mutex_;
  };

  static size_t NumberOf(DeviceAddress address) { return (address ^ kMark) >> kOffsetBits; }
  static uint64_t OffsetOf(DeviceAddress address) { return address % (1ULL << kOffsetBits); }

  // Null for an empty tensor that has no memory.
  cl_mem BufferAt(DeviceAddress address) {
    const std::lock_guard lock(mutex_);
    return NumberOf(address) < buffers_.size() ? buffers_[NumberOf(address)] : nullptr;
  }

  const OpenClApi cl_;
  cl_device_id id_ = nullptr;
  cl_context context_ = nullptr;
  cl_command_queue queue_ = nullptr;
  int64_t largest_allocation_ = 0;
  std::mutex mutex_;  // For the next two.
  std::vector<cl_mem> buffers_;
  std::vector<size_t> unused_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> OpenOpenCl() {
  // Or else PoCL would hide every division by zero in the process.
  setenv("POCL_SIGFPE_HANDLER", "0", /*overwrite=*/0);
  auto device = std::make_unique<OpenClDevice>();
  LIMBER_RETURN_IF_ERROR(device->Open());
  return device;
}

}  // namespace limber::vm
