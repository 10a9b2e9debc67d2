// limber._native.Engine, on which limber.LLM is built.

#ifndef LIMBER_PYTHON_NATIVE_ENGINE_H_
#define LIMBER_PYTHON_NATIVE_ENGINE_H_

#include "python/native/errors.h"

namespace limber::python {

void BindEngine(nb::module_& module);

}  // namespace limber::python

#endif  // LIMBER_PYTHON_NATIVE_ENGINE_H_
