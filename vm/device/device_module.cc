// The constants lie together in the host's memory, and are copied in as few runs as the device's
// largest allocation allows.
#include "vm/device/device_module.h"

#include <algorithm>

#include "vm/base/errors.h"
#include "vm/device/device_arena.h"
#include "vm/values/owning.h"

namespace limber::vm {
namespace {

// Borrowed storage that covers the tensors. Only one that is too large by itself makes a run of
// more than `most_bytes`.
std::vector<Value> CoveringRuns(std::vector<Value> constants, int64_t most_bytes) {
  std::erase_if(constants, [](const Value& it) { return !it.is_tensor() || it.byte_size() == 0; });
  std::ranges::sort(constants, {}, AddressOf);
  std::vector<Value> runs;
  for (const Value& tensor : constants) {
    if (!runs.empty()) {
      Value& run = runs.back();
      const auto offset = static_cast<int64_t>(AddressOf(tensor) - AddressOf(run));
      const int64_t grown = std::max(run.byte_size(), offset + tensor.byte_size());
      if (grown <= most_bytes || offset < run.byte_size()) {
        run = Value::Storage(run.data(), grown, nullptr);
        continue;
      }
    }
    runs.push_back(Value::Storage(tensor.data(), tensor.byte_size(), nullptr));
  }
  return runs;
}

}  // namespace

absl::Status DeviceModule::Open() {
  const std::lock_guard lock(mutex_);
  if (!is_open_) LIMBER_RETURN_IF_ERROR(Load());
  is_open_ = true;
  return absl::OkStatus();
}

absl::Status DeviceModule::Load() {
  const int target = executable_.target.device();
  LIMBER_ASSIGN_OR_RETURN(Device * device, FindDevice(target));
  if (!executable_.device_code.entries.empty()) {
    LIMBER_ASSIGN_OR_RETURN(kernels_, device->Load(executable_.device_code));
  }
  std::vector<Run> runs;
  for (const Value& on_host : CoveringRuns(executable_.constants, device->largest_allocation())) {
    LIMBER_ASSIGN_OR_RETURN(Value on_device, CopyOf(on_host, target, nullptr));
    runs.push_back({on_host, std::move(on_device)});
  }
  runs_ = std::move(runs);
  return absl::OkStatus();
}

void* DeviceModule::WeightAt(const void* address) const {
  const std::optional<Value> twin = Twin(Value::Tensor(DType::kUInt8, {}, address, nullptr));
  return twin ? twin->data() : nullptr;
}

std::optional<Value> DeviceModule::Twin(const Value& memory) const {
  if (!memory.is_tensor()) return std::nullopt;
  const bool is_on_host = memory.device() == kHost;
  for (const auto& [on_host, on_device] : runs_) {
    const uint64_t offset = AddressOf(memory) - AddressOf(is_on_host ? on_host : on_device);
    if (offset >= on_host.byte_size()) continue;
    return (is_on_host ? on_device : on_host)
        .Borrowed()
        .View(memory.dtype(), memory.shape(), static_cast<int64_t>(offset));
  }
  return std::nullopt;
}

}  // namespace limber::vm
