// Launches, copies and waits, and turns a device's report into an error.
#include "vm/run/stream.h"

#include <algorithm>
#include <map>

#include "vm/base/errors.h"
#include "vm/run/thread_pool.h"
#include "vm/values/owning.h"

namespace limber::vm {
namespace {

Value AsStorage(DeviceReport& report) { return Value::Storage(&report, sizeof report, nullptr); }

// Stretches of memory that do not overlap, by their device and address. Tensors that share memory
// are moved in one, so that a write through either is still seen through the other.
using Runs = std::map<std::pair<int, DeviceAddress>, Value>;

Runs::key_type StartOf(const Value& memory) { return {memory.device(), AddressOf(memory)}; }

void AddRun(Runs& runs, const Value& memory) {
  auto [device, start] = StartOf(memory);
  DeviceAddress end = start + memory.byte_size();
  auto run = runs.upper_bound({device, start});
  if (run != runs.begin()) --run;
  while (run != runs.end() && run->first < std::pair(device, std::max(end, start + 1))) {
    const DeviceAddress run_end = run->first.second + run->second.byte_size();
    if (run->first.first != device || (run->first.second < start && run_end <= start)) {
      ++run;
      continue;
    }
    start = std::min(start, run->first.second);
    end = std::max(end, run_end);
    run = runs.erase(run);
  }
  runs[{device, start}] =
      Value::Storage(std::bit_cast<void*>(start), static_cast<int64_t>(end - start), nullptr)
          .On(device);
}

}  // namespace

Stream::Stream(int device, MemoryBudget& budget, DeviceTraffic& traffic)
    : device_(device),
      budget_(budget),
      traffic_(traffic),
      arena_(new DeviceArena(device, &budget)) {}

Stream::~Stream() { arena_->Close(); }

absl::Status Stream::StartCall() {
  LIMBER_RETURN_IF_ERROR(FindDevice(device_).status());
  if (report_.has_elements()) return absl::OkStatus();
  DeviceReport blank = {};
  LIMBER_ASSIGN_OR_RETURN(report_, CopyOf(AsStorage(blank), device_, nullptr));
  return absl::OkStatus();
}

void Stream::EndCall() {
  // The caller's memory is only borrowed until now.
  if (!Wait().ok()) report_ = Value();
  failure_ = absl::OkStatus();
  failed_call_ = nullptr;
  failed_location_ = nullptr;
  programs_.clear();
  arena_->EndCall();
}

absl::Status Stream::Copy(const Value& to, const Value& from) {
  if (from.byte_size() == 0) return absl::OkStatus();
  if (to.device() != device_ && from.device() == device_) {
    LIMBER_RETURN_IF_ERROR(Wait());
    ++traffic_.downloads;
  } else if (to.device() == device_) {
    has_queued_copy_ = true;
    if (from.device() != device_) ++traffic_.uploads;
  }
  return QueueCopy(to, from);
}

absl::StatusOr<Value> Stream::Move(int device, const Value& value, const Program& program) {
  const DeviceModule& module = *program.device_module();
  Runs runs;
  const auto note = [&](const Value& memory) {
    if (!module.Twin(memory)) AddRun(runs, memory);
    return memory;
  };
  LIMBER_RETURN_IF_ERROR(MapStrangers(device, value, note).status());
  for (auto& [start, run] : runs) {
    // Whatever lies within a run keeps its alignment.
    const int64_t padding = static_cast<int64_t>(start.second % sizeof(int64_t));
    const int64_t bytes = run.byte_size();
    LIMBER_ASSIGN_OR_RETURN(const Value storage, device == kHost
                                                     ? NewStorage(padding + bytes, &budget_)
                                                     : Allocate(padding + bytes));
    const Value copy = storage.View(DType::kUInt8, {bytes}, padding);
    LIMBER_RETURN_IF_ERROR(Copy(copy, run));
    run = copy;
  }
  return MapStrangers(device, value, [&](const Value& memory) -> Value {
    if (std::optional<Value> twin = module.Twin(memory)) return *std::move(twin);
    const auto& [start, copy] = *std::prev(runs.upper_bound(StartOf(memory)));
    const auto offset = static_cast<int64_t>(AddressOf(memory) - start.second);
    Value moved = copy.View(memory.dtype(), memory.shape(), offset);
    return memory.is_tensor() ? moved : moved.AsStorage();
  });
}

absl::Status Stream::Wait() {
  if (queued_.empty() && !has_queued_copy_) return failure_;
  ++traffic_.waits;
  failure_.Update(ReadReport());
  queued_.clear();
  has_queued_copy_ = false;
  return failure_;
}

absl::Status Stream::ReadReport() {
  DeviceReport report = {};
  LIMBER_RETURN_IF_ERROR(QueueCopy(AsStorage(report), report_));
  if (report.launch == 0 || failed_call_ != nullptr) return absl::OkStatus();
  const DeviceCall* call = report.launch <= queued_.size() ? queued_[report.launch - 1] : nullptr;
  if (call == nullptr || report.check >= call->routine->program().executable().checks.size()) {
    return absl::InternalError("a kernel failed on the device, with no known check");
  }
  const Check& check = call->routine->program().executable().checks[report.check];
  failed_call_ = call;
  failed_location_ = check.location ? &*check.location : &call->instruction->location;
  return absl::InvalidArgumentError(FormatCheck(check, report.values[0], report.values[1]));
}

int32_t Stream::CallKernel(Slot* slots, KernelContext* context) {
  Stream& self = *static_cast<PoolContext*>(context)->stream;
  const DeviceCall& call = *static_cast<const DeviceCall*>(slots[0].address);
  const Program& program = call.routine->program();
  if (std::ranges::find(self.programs_, &program, &Value::object) == self.programs_.end()) {
    program.Retain();
    self.programs_.push_back(Value::Adopt(const_cast<Program*>(&program)));
  }
  for (const int slot : call.weights) {
    slots[slot].address = program.device_module()->WeightAt(slots[slot].address);
  }
  self.calling_ = &call;
  context->launch = Launch;
  return call.kernel(slots + 1, context);
}

int32_t Stream::Launch(KernelContext* context, int64_t entry, int64_t groups, const Slot* slots) {
  Stream& self = *static_cast<PoolContext*>(context)->stream;
  if (groups > 0) self.failure_.Update(self.Queue(entry, groups, slots));
  return self.failure_.ok() ? kKernelOk : kDeviceFailed;
}

absl::Status Stream::Queue(int64_t entry, int64_t groups, const Slot* slots) {
  if (queued_.size() == kMostQueued) LIMBER_RETURN_IF_ERROR(Wait());
  const Program& program = calling_->routine->program();
  const std::vector<DeviceEntry>& entries = program.executable().device_code.entries;
  if (entry < 0 || entry >= std::ssize(entries)) return Invalid("there is no entry %d", entry);
  queued_.push_back(calling_);
  slots_.assign({{.address = report_.data()}, {.integer = std::ssize(queued_)}});
  slots_.insert(slots_.end(), slots, slots + (entries[entry].slots.size() - kEntryHeaderSlots));
  ++traffic_.launches;
  return program.device_module()->kernels().Launch(static_cast<int>(entry), groups, slots_.data());
}

}  // namespace limber::vm
