// The interpreter's error messages and backtraces.
#include <cxxabi.h>

#include <new>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "vm/base/errors.h"
#include "vm/run/interpreter.h"
#include "vm/run/nodes.h"
#include "vm/run/stream.h"

namespace limber::vm {
namespace {

// A deep backtrace shows this many frames from each end.
constexpr int kShownFrames = 8;

std::string KindsText(KindSet kinds) {
  std::vector<std::string> names;
  for (int i = 0; i <= static_cast<int>(Value::Kind::kStrings); ++i) {
    const auto kind = static_cast<Value::Kind>(i);
    if ((kinds & Only(kind)) != 0) names.emplace_back(Name(kind));
  }
  return absl::StrJoin(names, " or ");
}

}  // namespace

absl::Status ArgumentCountError(const Routine& routine, size_t given, size_t captured) {
  const Signature& signature = routine.function->signature;
  std::vector<std::string> names;
  for (size_t i = 0; i + captured < signature.parameters.size(); ++i) {
    names.push_back(signature.parameters[i].name);
  }
  const int optional = routine.optional_count;
  return Invalid("%s(%s) takes %d argument%s%s, but got %d", signature.name,
                 absl::StrJoin(names, ", "), names.size(), names.size() == 1 ? "" : "s",
                 optional > 0 ? absl::StrFormat(" and %d optional", optional) : "", given);
}

const Step* Interpreter::FailGuard(const Step& step, const Guard& guard) {
  frame_->step = &step;
  const std::string& name = frame_->routine->program().builtin(frame_->instruction().target).name;
  const Value& argument = Arguments(frame_, step.references, step.count)[guard.argument];
  Fail(Invalid("argument %d of %s: expected %s, but got %s", guard.argument, name,
               KindsText(guard.kinds), Describe(argument)));
  return nullptr;
}

const Step* Interpreter::FailKernel(const Step& step, int32_t status) {
  frame_->step = &step;
  if (status == kInterrupted || (status == kDeviceFailed && device_ != kHost)) {
    Fail(status == kInterrupted ? watch_.reason() : stream_->Wait());
    return nullptr;
  }
  const Executable& executable = frame_->routine->program().executable();
  const int64_t index = kernel_context_.failed_check;
  if (status != kCheckFailed || index < 0 || index >= std::ssize(executable.checks)) {
    Fail(absl::InternalError(absl::StrCat("kernel ",
                                          executable.kernels[frame_->instruction().target].name,
                                          " failed with status ", status, " and no known check")));
    return nullptr;
  }
  const Check& check = executable.checks[index];
  if (check.location) error_location_ = &*check.location;
  const auto [first, second] = kernel_context_.failed_values;
  std::string message = FormatCheck(check, first, second);
  const int node = check.location ? check.node : frame_->instruction().node;
  if (node != kNoNode)
    message += DescribeInputs(executable.nodes[node], *frame_->routine->function, frame_->heap());
  Fail(absl::InvalidArgumentError(message));
  error_node_ = node;
  return nullptr;
}

absl::Status Interpreter::Refuse(const Routine& routine, size_t given, size_t captured) const {
  if (in_call_) return absl::FailedPreconditionError("this VM is already in a call");
  return ArgumentCountError(routine, given, captured);
}

Value Interpreter::FailAllocation(int64_t bytes) { return Fail(OutOfMemory(bytes, budget_.get())); }

Value Interpreter::FailWithException() {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return Fail(Exhausted("out of memory"));
  } catch (const std::exception& error) {
    return Fail(absl::UnknownError(error.what()));
  } catch (const abi::__forced_unwind&) {
    throw;  // The thread is exiting, which nothing may stop.
  } catch (...) {
    return Fail(absl::UnknownError("a builtin threw an exception"));
  }
}

absl::Status Interpreter::Backtrace() const {
  std::string text(error_.message());
  // A failure on a device may be found when the frame that launched the kernel has gone.
  const DeviceCall* launch = device_ != kHost ? stream_->failed_call() : nullptr;
  if (launch != nullptr && (frame_ == nullptr || launch->routine != frame_->routine)) {
    absl::StrAppend(&text, "\n  in ", launch->routine->function->signature.name, " at ",
                    ToString(*stream_->failed_location()));
    return {error_.code(), text};
  }
  for (const Frame* frame = frame_; frame != nullptr; frame = frame->caller) {
    const int above = frame_->depth - frame->depth;
    if (above >= kShownFrames && frame->depth > kShownFrames) {
      if (above == kShownFrames) {
        absl::StrAppend(&text, "\n  ... ", frame->depth - kShownFrames, " more calls");
      }
      continue;
    }
    const bool overridden = frame == frame_ && error_location_ != nullptr;
    const Location& location = overridden ? *error_location_ : frame->instruction().location;
    const std::string place = ToString(location);
    absl::StrAppend(&text, "\n  in ", frame->routine->function->signature.name,
                    place.empty() ? "" : " at ", place, location.layer.empty() ? "" : ", in ",
                    location.layer);
    const int node = overridden ? error_node_ : frame->instruction().node;
    if (node == kNoNode) continue;
    const std::vector<Location>& callers =
        frame->routine->program().executable().nodes[node].callers;
    for (auto caller = callers.rbegin(); caller != callers.rend(); ++caller)
      absl::StrAppend(&text, "\n    called from ", ToString(*caller));
  }
  return {error_.code(), text};
}

}  // namespace limber::vm
