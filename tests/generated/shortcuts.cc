// An outcome is a call's error, or its results' types and bytes.

#include "tests/generated/shortcuts.h"

#include <cstring>
#include <string>

#include "limber/execution.h"
#include "vm/base/errors.h"

namespace limber::generated {
namespace {

std::string Outcome(const absl::StatusOr<Value>& result) {
  if (!result.ok()) return result.status().ToString();
  std::string text;
  for (const Value& tensor : result->items())
    text.append(Describe(tensor))
        .append(static_cast<const char*>(tensor.data()), tensor.byte_size());
  return text;
}

// Whether the call failed.
absl::StatusOr<bool> CompareOnce(const EntryPoint& main, const std::vector<Value>& arguments,
                                 int64_t memory_limit) {
  const MachineOptions options = {.threads = 1, .memory_limit = memory_limit};
  VirtualMachine stepping(options);
  Execution execution(stepping, main.AsValue().value(), arguments);
  while (execution.running()) execution.Step();
  const absl::StatusOr<Value> expected = execution.Finish();
  const Cancellation never;
  for (const std::string& actual :
       {Outcome(VirtualMachine(options).Call(main, arguments)),
        Outcome(VirtualMachine(options).Call(main, arguments, {.cancellation = &never}))}) {
    if (actual != Outcome(expected))
      return Invalid("with shortcuts: %s\nstep by step: %s", actual, Outcome(expected));
  }
  return !expected.ok();
}

Value Blank(DType dtype, Dimensions shape) {
  Value tensor = Value::NewTensor(dtype, shape).value();
  std::memset(tensor.data(), 0, tensor.byte_size());
  return tensor;
}

std::vector<Value> WrongForms(const Value& argument) {
  std::vector<Value> forms = {Value(), Value::Float(1)};
  if (!argument.is_tensor()) return forms;
  std::vector<int64_t> shape(argument.shape().begin(), argument.shape().end());
  forms.push_back(Blank(argument.dtype() == DType::kInt8 ? DType::kUInt8 : DType::kInt8, shape));
  for (int64_t& size : shape) {
    ++size;
    forms.push_back(Blank(argument.dtype(), shape));
    --size;
  }
  shape.push_back(1);
  forms.push_back(Blank(argument.dtype(), shape));
  return forms;
}

}  // namespace

absl::Status CompareWithStepping(const Module& module, const std::vector<Value>& arguments) {
  LIMBER_ASSIGN_OR_RETURN(const EntryPoint main, module.Find("main"));
  int failures = 0;
  for (const int64_t limit : {0, 5'000, 20'000, 70'000})
    LIMBER_RETURN_IF_ERROR(CompareOnce(main, arguments, limit).status());
  for (size_t i = 0; i < arguments.size(); ++i) {
    std::vector<Value> changed = arguments;
    for (const Value& form : WrongForms(arguments[i])) {
      changed[i] = form;
      LIMBER_ASSIGN_OR_RETURN(const bool has_failed, CompareOnce(main, changed, 0));
      failures += has_failed ? 1 : 0;
    }
  }
  return failures > 0 ? absl::OkStatus() : Invalid("no wrong argument was refused");
}

}  // namespace limber::generated
