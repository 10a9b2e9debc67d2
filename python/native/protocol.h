// The server's JSON codec, for limber.ray_serve.
#ifndef LIMBER_PYTHON_NATIVE_PROTOCOL_H_
#define LIMBER_PYTHON_NATIVE_PROTOCOL_H_

#include "python/native/errors.h"

namespace limber::python {

void BindProtocol(nb::module_& module);

}  // namespace limber::python

#endif  // LIMBER_PYTHON_NATIVE_PROTOCOL_H_
