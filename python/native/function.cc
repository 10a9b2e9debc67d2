// The path of a call: convert the arguments, drop the GIL, run, and convert the result.
#include "python/native/function.h"

#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "python/native/callbacks.h"
#include "python/native/gil.h"
#include "python/native/instrument.h"
#include "python/native/tensor.h"
#include "python/native/values.h"

namespace limber::python {
namespace {

using Values = absl::InlinedVector<Value, 4>;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// Through sys.stdout, so that notebooks and redirections see it.
void Print(std::string_view text) {
  const WithGil locked;
  try {
    const nb::object stream = nb::borrow(PySys_GetObject("stdout"));
    if (!stream.is_valid() || stream.is_none()) return;
    CallPython(stream.attr("write"), nb::make_tuple(Text(text)));
  } catch (nb::python_error& error) {
    throw std::runtime_error(std::string(Defer(error).message()));
  }
}

void ReadArguments(const Function& function, nb::handle tuple, Values& values) {
  const Signature* signature = function.signature;
  for (Py_ssize_t i = 0; i < NB_TUPLE_GET_SIZE(tuple.ptr()); ++i) {
    const bool is_known = signature != nullptr && i < signature->most_arguments();
    const ValueType* type = is_known ? &signature->ParameterAt(i).type : nullptr;
    const nb::handle item = NB_TUPLE_GET_ITEM(tuple.ptr(), i);
    // Moving a value that has only just been written would stall the processor.
    const Tensor* tensor =
        type != nullptr && type->kind == ValueType::Kind::kTensor ? AsTensor(item) : nullptr;
    tensor != nullptr ? values.push_back(tensor->value) : values.push_back(ToValue(item, type));
  }
}

void ReadOutputs(nb::handle out, Values& outputs, int depth = 0) {
  if (depth < kMaxNesting && (PyTuple_Check(out.ptr()) || PyList_Check(out.ptr()))) {
    for (nb::handle item : nb::tuple(out)) ReadOutputs(item, outputs, depth + 1);
  } else {
    outputs.push_back(ImportOutput(out));
  }
}

nb::object Run(const Function& function, nb::handle tuple, const CallOptions& options) {
  Values arguments;
  ReadArguments(function, tuple, arguments);
  const Machines::Lease machine(*function.machines);
  absl::StatusOr<Value> result =
      function.machines->instrument.is_valid()
          ? RunInstrumented(*machine, function, arguments, options)
          : RunWithoutGil([&] { return (*machine).Invoke(function.value, arguments, options); });
  if (!result.ok()) Raise(result.status());
  if (result->is_tensor()) return NewTensorObject(*std::move(result), /*is_writable=*/true);
  return ToPython(*std::move(result), function.machines);
}

Clock::time_point Deadline(nb::handle timeout) {
  const double seconds = PyFloat_AsDouble(timeout.ptr());
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  if (std::isnan(seconds)) throw nb::value_error("timeout is not a number");
  constexpr double kCentury = 3.2e9;  // Within the clock's range.
  const Seconds left(std::clamp(seconds, 0.0, kCentury));
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(left);
}

nb::object RunWithKeywords(const Function& function, nb::handle arguments,
                           const nb::dict& keywords) {
  CallOptions options = {.poll = RunSignalHandlers};
  Values outputs;
  nb::object out;
  for (const auto& [key, value] : keywords) {
    const std::string_view name = nb::cast<std::string_view>(key);
    if (name != "out" && name != "timeout" && name != "cancellation" && name != "keep_on_device") {
      nb::raise_type_error(
          "a call's keywords are out, timeout, cancellation and keep_on_device, not %s",
          name.data());
    }
    if (value.is_none()) continue;
    if (name == "out") {
      out = nb::borrow(value);
      ReadOutputs(out, outputs);
      if (outputs.empty()) throw nb::value_error("out holds no arrays");
    } else if (name == "timeout") {
      options.deadline = Deadline(value);
    } else if (name == "keep_on_device") {
      options.keep_on_device = static_cast<bool>(nb::bool_(value));
    } else if (!nb::try_cast(value, options.cancellation)) {
      throw nb::type_error("cancellation must be a limber.Cancellation");
    }
  }
  options.outputs = outputs;
  const VisibleOutputs visible(outputs);
  nb::object result = Run(function, arguments, options);
  return out.is_valid() ? out : result;
}

// The type's call slot, which is cheaper than a method that goes through nanobind's dispatcher.
PyObject* Call(PyObject* self, PyObject* arguments, PyObject* keywords) {
  try {
    if (!nb::inst_ready(self)) throw nb::type_error("the function is not initialised");
    const Function& function = *nb::inst_ptr<Function>(self);
    nb::object result = keywords == nullptr
                            ? Run(function, arguments, {.poll = RunSignalHandlers})
                            : RunWithKeywords(function, arguments, nb::borrow<nb::dict>(keywords));
    return result.release().ptr();
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const nb::builtin_exception& error) {
    const bool is_type = error.type() == nb::exception_type::type_error;
    PyErr_SetString(is_type ? PyExc_TypeError : PyExc_ValueError, error.what());
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

// The seconds that `count` calls take, with the arguments converted once.
double Time(const Function& function, const nb::tuple& tuple, int64_t count) {
  Values arguments;
  ReadArguments(function, tuple, arguments);
  const Machines::Lease machine(*function.machines);
  return ValueOrRaise(RunWithoutGil([&]() -> absl::StatusOr<double> {
    const Clock::time_point start = Clock::now();
    Clock::time_point polled = start;
    for (int64_t i = 1; i <= count; ++i) {
      // A call polls only once it has run for a while, so short ones never would.
      if (i % 32 == 0 && Clock::now() - polled > std::chrono::milliseconds(200)) {
        if (absl::Status status = RunSignalHandlers(); !status.ok()) return status;
        polled = Clock::now();
      }
      const absl::StatusOr<Value> result =
          (*machine).Invoke(function.value, arguments, {.poll = RunSignalHandlers});
      if (!result.ok()) return result.status();
    }
    return Seconds(Clock::now() - start).count();
  }));
}

}  // namespace

Machines::Machines(MachineOptions options) : options_(std::move(options)) {
  options_.print = Print;
}

Machines::Lease::Lease(Machines& machines) : machines_(machines) {
  if (machines.idle_.empty()) {
    machine_ = std::make_unique<VirtualMachine>(machines.options_);
  } else {
    machine_ = std::move(machines.idle_.back());
    machines.idle_.pop_back();
  }
}

void BindFunction(nb::module_& module) {
  nb::class_<Cancellation>(module, "Cancellation")
      .def(nb::init<>())
      .def("cancel", &Cancellation::Cancel)
      .def("reset", &Cancellation::Reset)
      .def_prop_ro("cancelled", &Cancellation::cancelled);

  static const PyType_Slot kSlots[] = {{Py_tp_call, reinterpret_cast<void*>(Call)}, {}};
  nb::class_<Function>(module, "Function", nb::is_final(), nb::type_slots(kSlots))
      .def("_time", Time)
      .def_prop_ro("signature", [](const Function& self) { return self.signature; })
      .def("__repr__", [](const Function& self) {
        return Text("<limber " +
                    (self.signature != nullptr ? ToString(*self.signature) : "closure") + ">");
      });
}

}  // namespace limber::python
