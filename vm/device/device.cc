// The process's devices, and copies between any two places.
#include "vm/device/device.h"

#include <unistd.h>

#include <cstring>
#include <vector>

#include "vm/base/errors.h"
#include "vm/base/memory.h"
#include "vm/device/device_arena.h"
#include "vm/values/owning.h"

namespace limber {
namespace {

constexpr std::string_view kNames[] = {"cpu", "opencl", "cuda"};

// Never destroyed: values may be dropped while the process exits.
template <auto Open>
absl::StatusOr<vm::Device*> Opened() {
  static const pid_t opener = getpid();
  static const auto& device = *new absl::StatusOr<std::unique_ptr<vm::Device>>(Open());
  if (!device.ok()) return device.status();
  if (getpid() == opener) return device->get();
  return absl::FailedPreconditionError("a device that was opened before a fork is lost after it");
}

}  // namespace

std::string_view DeviceName(int device) { return kNames[device]; }

absl::StatusOr<int> DeviceNamed(std::string_view name) {
  for (const int device : {kHost, kOpenCl, kCuda}) {
    if (name == kNames[device]) return device;
  }
  return Invalid("unknown device '%s'; the devices are cpu, opencl and cuda", name);
}

absl::StatusOr<vm::Device*> vm::FindDevice(int device) {
  if (device == kOpenCl) return Opened<OpenOpenCl>();
  if (device == kCuda) return Opened<OpenCuda>();
  return Invalid("device %d is not a GPU", device);
}

absl::StatusOr<std::string> DescribeDevice(int device) {
  LIMBER_ASSIGN_OR_RETURN(const vm::Device* found, vm::FindDevice(device));
  return found->name();
}

absl::Status vm::QueueCopy(const Value& to, const Value& from) {
  const int64_t bytes = from.byte_size();
  if (bytes == 0) return absl::OkStatus();
  if (to.device() == kHost && from.device() == kHost) {
    std::memmove(to.data(), from.data(), bytes);
    return absl::OkStatus();
  }
  LIMBER_ASSIGN_OR_RETURN(Device * device,
                          FindDevice((from.device() == kHost ? to : from).device()));
  if (to.device() == kHost) return device->Download(to.data(), AddressOf(from), bytes);
  if (from.device() == kHost) return device->Upload(AddressOf(to), from.data(), bytes);
  if (from.device() == to.device()) return device->Copy(AddressOf(to), AddressOf(from), bytes);
  LIMBER_ASSIGN_OR_RETURN(const Value on_host, MoveTo(kHost, from));
  return QueueCopy(to, on_host);
}

absl::Status CopyElements(const Value& to, const Value& from) {
  if (!to.has_elements() || !from.has_elements() || to.byte_size() != from.byte_size()) {
    return Invalid("cannot copy a %s over a %s", Describe(from), Describe(to));
  }
  LIMBER_RETURN_IF_ERROR(vm::QueueCopy(to, from));
  if (to.device() == kHost) return absl::OkStatus();
  LIMBER_ASSIGN_OR_RETURN(vm::Device * device, vm::FindDevice(to.device()));
  return device->Wait();
}

absl::StatusOr<Value> vm::MapStrangers(int device, const Value& value,
                                       absl::FunctionRef<absl::StatusOr<Value>(const Value&)> map) {
  if (value.has_elements()) return value.device() == device ? value : map(value);
  if (!value.is(Value::Kind::kTuple) || (device == kHost && value.device() == kHost)) return value;
  std::vector<Value> items;
  for (const Value& item : value.items()) {
    LIMBER_ASSIGN_OR_RETURN(items.emplace_back(),
                            MapStrangers(device, value.has_owner() ? item : item.Borrowed(), map));
  }
  return Value::NewTuple(items);
}

absl::StatusOr<Value> vm::CopyOf(const Value& memory, int device, MemoryBudget* budget) {
  const int64_t bytes = memory.byte_size();
  LIMBER_ASSIGN_OR_RETURN(const Value storage, device == kHost
                                                   ? NewStorage(bytes, budget)
                                                   : NewDeviceStorage(device, bytes, budget));
  LIMBER_RETURN_IF_ERROR(CopyElements(storage, memory));
  return memory.is_tensor() ? storage.View(memory.dtype(), memory.shape(), 0) : storage;
}

absl::StatusOr<Value> MoveTo(int device, const Value& value) {
  return vm::MapStrangers(device, value,
                          [&](const Value& memory) { return vm::CopyOf(memory, device, nullptr); });
}

}  // namespace limber
