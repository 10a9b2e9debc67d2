// limber.Tensor, and other libraries' arrays as Values.
#ifndef LIMBER_PYTHON_NATIVE_TENSOR_H_
#define LIMBER_PYTHON_NATIVE_TENSOR_H_

#include <optional>

#include "limber/value.h"
#include "python/native/errors.h"

namespace limber::python {

struct Tensor {
  Value value;  // Never borrowed.
  bool is_writable = true;
};

// The Tensor in `object`, or null.
const Tensor* AsTensor(nb::handle object);
nb::object NewTensorObject(Value&& value, bool is_writable);

// Shares a dense array's memory, and keeps the array alive. Copies a strided one. Gives nothing for
// an object with neither DLPack nor the buffer protocol.
std::optional<Value> ImportArray(nb::handle object);
// The same for an array that a call is to fill. Throws unless it can be written where it lies.
Value ImportOutput(nb::handle object);

void BindTensor(nb::module_& module);

}  // namespace limber::python

#endif  // LIMBER_PYTHON_NATIVE_TENSOR_H_
