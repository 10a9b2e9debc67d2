// Steps through a call, and tells the instrument before and after each call instruction.
#include "python/native/instrument.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "limber/device.h"
#include "limber/execution.h"
#include "python/native/gil.h"
#include "python/native/values.h"

namespace limber::python {
namespace {

constexpr int kSkipRun = 1;  // Relax's VMInstrumentReturnKind.SKIP_RUN.

// A call that the instrument has seen start, and not yet end.
struct OpenCall {
  int depth;
  int instruction;
  nb::str name;
  nb::list arguments;
};

nb::list ToList(const std::vector<Value>& values, const Function& function) {
  nb::list objects;
  for (const Value& value : values) objects.append(ToPython(value, function.machines));
  return objects;
}

absl::Status Clear(const Value& storage) {
  const absl::StatusOr<Value> zeros = Value::NewTensor(DType::kUInt8, storage.shape());
  if (!zeros.ok()) return zeros.status();
  std::fill_n(static_cast<char*>(zeros->data()), zeros->byte_size(), 0);
  return CopyElements(storage.View(DType::kUInt8, storage.shape(), 0), *zeros);
}

nb::object Tell(nb::handle instrument, const OpenCall& call, bool is_before, nb::handle result) {
  nb::list arguments(nb::make_tuple(nb::none(), call.name, is_before, result));
  arguments.extend(call.arguments);
  return CallPython(instrument, nb::tuple(arguments));
}

}  // namespace

absl::StatusOr<Value> RunInstrumented(VirtualMachine& machine, const Function& function,
                                      absl::Span<const Value> arguments,
                                      const CallOptions& options) {
  const nb::object instrument = function.machines->instrument;
  Execution execution(machine, function.value, arguments, options);
  std::vector<OpenCall> open;
  while (execution.running()) {
    const StackFrame frame = execution.frame();
    const Callee callee = frame.callee();
    std::vector<Value> operands;
    if (callee.kind != Callee::Kind::kNothing) {
      operands = frame.arguments();
      OpenCall call = {execution.depth(), frame.instruction(), Text(callee.name),
                       ToList(operands, function)};
      const nb::object action = Tell(instrument, call, true, nb::none());
      if (PyLong_Check(action.ptr()) && action.equal(nb::int_(kSkipRun))) {
        if (absl::Status refusal = execution.Skip(); !refusal.ok()) return refusal;
        continue;
      }
      open.push_back(std::move(call));
    }
    RunWithoutGil([&] { execution.Step(); });
    if (!execution.status().ok()) break;
    if (open.empty() || open.back().depth != execution.depth()) continue;

    OpenCall call = std::move(open.back());
    open.pop_back();
    // A tail call has replaced its caller's frame, and will never come back to it.
    if (execution.frame().instruction() != call.instruction + 1) continue;
    // A kernel frees nothing, and its outputs are among its operands.
    if (callee.kind == Callee::Kind::kKernel) call.arguments = ToList(operands, function);
    const Value result = execution.frame().ResultOf(call.instruction);
    // An instrument sees a kernel's outputs before they are written, and may skip the kernel.
    if (callee.name == "vm.builtin.alloc_storage") {
      if (absl::Status status = Clear(result); !status.ok()) return status;
    }
    Tell(instrument, call, false, ToPython(result, function.machines));
  }
  return execution.Finish();
}

}  // namespace limber::python
