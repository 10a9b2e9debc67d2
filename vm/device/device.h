// Device: all that the runtime asks of a GPU's driver.
//
// Each device has one queue, which runs in order. So memory may be freed or used again as soon as
// the last command that needs it has been given. Any thread may call any method.
#ifndef LIMBER_VM_DEVICE_DEVICE_H_
#define LIMBER_VM_DEVICE_DEVICE_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "limber/device.h"
#include "vm/format/executable.h"

namespace limber::vm {

// Bytes can be added to one, as to a pointer, but the host cannot follow it.
using DeviceAddress = uint64_t;

inline DeviceAddress AddressOf(const Value& memory) {
  return std::bit_cast<DeviceAddress>(memory.data());
}

// An address as the driver's own API, and so DLPack, spells it.
struct NativeAddress {
  void* handle = nullptr;
  uint64_t offset = 0;
};

// A module's device code, loaded.
class DeviceProgram {
 public:
  virtual ~DeviceProgram() = default;

  // `slots` are as vm/format/kernel_abi.h gives them for an entry.
  virtual absl::Status Launch(int entry, int64_t groups, const Slot* slots) = 0;
};

class Device {
 public:
  virtual ~Device() = default;

  virtual std::string name() const = 0;

  // The most bytes that the driver promises to allocate in one piece, however many are free.
  virtual int64_t largest_allocation() const = 0;
  virtual absl::StatusOr<DeviceAddress> Allocate(int64_t bytes) = 0;
  virtual void Free(DeviceAddress address) = 0;

  // Each has finished with the host's memory when it returns. `bytes` is positive.
  virtual absl::Status Upload(DeviceAddress to, const void* from, int64_t bytes) = 0;
  virtual absl::Status Download(void* to, DeviceAddress from, int64_t bytes) = 0;
  virtual absl::Status Copy(DeviceAddress to, DeviceAddress from, int64_t bytes) = 0;
  virtual absl::Status Wait() = 0;

  // `code` must outlive the result.
  virtual absl::StatusOr<std::unique_ptr<DeviceProgram>> Load(const DeviceCode& code) = 0;

  virtual NativeAddress Export(DeviceAddress address) = 0;
  virtual absl::StatusOr<DeviceAddress> Import(NativeAddress address) = 0;
};

// kOpenCl or kCuda. It is opened once, and lasts as long as the process.
absl::StatusOr<Device*> FindDevice(int device);

absl::StatusOr<std::unique_ptr<Device>> OpenOpenCl();
absl::StatusOr<std::unique_ptr<Device>> OpenCuda();

// CopyElements, except that a copy within one device is only queued.
absl::Status QueueCopy(const Value& to, const Value& from);

// `value` with `map` applied to each tensor and storage in it that is not on `device`.
absl::StatusOr<Value> MapStrangers(int device, const Value& value,
                                   absl::FunctionRef<absl::StatusOr<Value>(const Value&)> map);

}  // namespace limber::vm

#endif  // LIMBER_VM_DEVICE_DEVICE_H_
