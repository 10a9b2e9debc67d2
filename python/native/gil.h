// Dropping and retaking the GIL. Once the interpreter is shutting down, CPython ends a daemon
// thread that asks for the GIL by unwinding it, which would abort the process from inside C++.
// These park such a thread instead.
#ifndef LIMBER_PYTHON_NATIVE_GIL_H_
#define LIMBER_PYTHON_NATIVE_GIL_H_

#include <sys/syscall.h>
#include <unistd.h>

#include "python/native/errors.h"

namespace limber::python {

template <typename Function>
auto RunOrPark(Function function) {
  try {
    return function();
  } catch (...) {
    while (true) pause();
  }
}

class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() {
    RunOrPark([&] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* const state_ = PyEval_SaveThread();
};

class WithGil {
 public:
  WithGil() = default;
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state_); }

 private:
  const PyGILState_STATE state_ = RunOrPark(PyGILState_Ensure);
};

// Runs `work`, which must not touch Python, and lets other threads run meanwhile.
template <typename Work>
auto RunWithoutGil(Work work) {
  const WithoutGil unlocked;
  return work();
}

// For a thread without the GIL to poll with. Python runs signal handlers on the main thread only,
// so no other need take the GIL.
inline absl::Status RunSignalHandlers() {
  if (syscall(SYS_gettid) != getpid()) return absl::OkStatus();
  const WithGil locked;
  return PyErr_CheckSignals() == 0 ? absl::OkStatus() : absl::AbortedError("interrupted");
}

// Python code drops and retakes the GIL too.
inline nb::object CallPython(nb::handle callable, const nb::tuple& arguments) {
  PyObject* result =
      RunOrPark([&] { return PyObject_CallObject(callable.ptr(), arguments.ptr()); });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

}  // namespace limber::python

#endif  // LIMBER_PYTHON_NATIVE_GIL_H_
