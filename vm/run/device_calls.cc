// What the interpreter does only in a call that involves a device, off its hot path.
#include "vm/base/errors.h"
#include "vm/run/interpreter.h"
#include "vm/run/outputs.h"
#include "vm/run/stream.h"
#include "vm/values/owning.h"

namespace limber {
namespace vm {

absl::Status Interpreter::Arrive() {
  const Routine& routine = *frame_->routine;
  const int count = routine.parameter_count + routine.optional_count;
  for (Value& argument : std::span(frame_->registers(), count)) {
    if (argument.device() == kHost) continue;
    // What lies on another device than the module's comes by way of the host.
    LIMBER_ASSIGN_OR_RETURN(
        argument, MapStrangers(routine.device, argument, [&](const Value& memory) {
          return memory.device() == kHost ? memory : CopyOf(memory, kHost, budget_.get());
        }));
  }
  if (routine.device == kHost) return absl::OkStatus();
  if (stream_ == nullptr || stream_->device() != routine.device) {
    stream_ = std::make_unique<Stream>(routine.device, *budget_, traffic_);
    kernel_context_.stream = stream_.get();
  }
  LIMBER_RETURN_IF_ERROR(stream_->StartCall());
  device_ = routine.device;
  return routine.program().device_module()->Open();
}

absl::StatusOr<Value> Interpreter::Depart() {
  absl::StatusOr<Value> result = Value();
  if (request_ != Request::kFail) {
    const Value& returned = Arguments(frame_, frame_->step->references, 1)[0];
    const auto copy = [&](const Value& to, const Value& from) { return stream_->Copy(to, from); };
    if (!outputs_.empty()) {
      if (absl::Status status = FillOutputs(outputs_, returned, copy); !status.ok())
        result = status;
    } else {
      result =
          keeps_on_device_ ? returned : stream_->Move(kHost, returned, frame_->routine->program());
      if (result.ok()) result = Own(*result, budget_.get());
    }
  }
  Settle();
  if (request_ == Request::kFail) return Backtrace();
  return result;
}

void Interpreter::Settle() {
  if (device_ == kHost) return;
  // A kernel's failure came before anything that the host has met since.
  if (absl::Status status = stream_->Wait(); !status.ok()) {
    Fail(std::move(status));
    error_location_ = stream_->failed_location();
  }
}

void Interpreter::StepAndSettle() {
  const Step* step = frame_->step;
  Advance();
  if (device_ == kHost) return;
  Settle();
  if (request_ == Request::kFail && step->opcode == Opcode::kCallKernel) frame_->step = step;
}

}  // namespace vm

using vm::Interpreter;

Value CallContext::DeviceStorage(int64_t bytes, int64_t index) {
  auto& self = static_cast<Interpreter&>(*this);
  if (device_ == kHost) return ResultStorage(bytes, index);
  if (const Value* buffer = self.CallersBuffer(bytes, index, device_)) {
    return Value::Storage(buffer->data(), bytes, nullptr).On(device_);
  }
  absl::StatusOr<Value> storage = self.stream_->Allocate(bytes);
  return storage.ok() ? *std::move(storage) : Fail(storage.status());
}

Value CallContext::Move(int device, const Value& value) {
  auto& self = static_cast<Interpreter&>(*this);
  absl::StatusOr<Value> moved =
      device_ == kHost ? MoveTo(device, value)
                       : self.stream_->Move(device, value, self.frame_->routine->program());
  return moved.ok() ? *std::move(moved) : Fail(moved.status());
}

bool CallContext::Copy(const Value& to, const Value& from) {
  auto& self = static_cast<Interpreter&>(*this);
  const absl::Status status =
      device_ == kHost ? vm::QueueCopy(to, from) : self.stream_->Copy(to, from);
  if (!status.ok()) Fail(status);
  return status.ok();
}

}  // namespace limber
