// DeviceModule: the part of a loaded module that lives on its device, the kernels and the weights.
#ifndef LIMBER_VM_DEVICE_DEVICE_MODULE_H_
#define LIMBER_VM_DEVICE_DEVICE_MODULE_H_

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "vm/device/device.h"

namespace limber::vm {

// Immutable once it is open, and then thread safe.
class DeviceModule {
 public:
  // `executable` must outlive it.
  explicit DeviceModule(const Executable& executable) : executable_(executable) {}

  // Loads the kernels and copies the weights, the first time. A module that is only saved or
  // inspected is never opened, and so needs no device.
  absl::Status Open();

  DeviceProgram& kernels() const { return *kernels_; }

  // Where `address`, in a constant, lies on the device.
  void* WeightAt(const void* address) const;
  // If `memory` is part of the weights, the same part of their copy on the other side.
  std::optional<Value> Twin(const Value& memory) const;

 private:
  // Storage that spans some of the constant tensors, on both sides.
  struct Run {
    Value on_host;
    Value on_device;
  };

  absl::Status Load();

  const Executable& executable_;
  std::vector<Run> runs_;
  std::unique_ptr<DeviceProgram> kernels_;
  std::mutex mutex_;
  bool is_open_ = false;
};

}  // namespace limber::vm

#endif  // LIMBER_VM_DEVICE_DEVICE_MODULE_H_
