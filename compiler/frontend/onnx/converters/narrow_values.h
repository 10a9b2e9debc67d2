// Knows which tensors of a graph stand for narrow types, and converts to and from those types.

#ifndef LIMBER_COMPILER_FRONTEND_ONNX_CONVERTERS_NARROW_VALUES_H_
#define LIMBER_COMPILER_FRONTEND_ONNX_CONVERTERS_NARROW_VALUES_H_

#include "compiler/frontend/onnx/file/model.h"
#include "compiler/ops/common/tensor.h"

namespace limber::compiler::onnx {

class NarrowValues {
 public:
  NarrowValues(const NarrowTensors& stored, Builder& builder)
      : stored_(stored), builder_(builder) {}

  // The values that `given` holds, if it is the bytes of a stored tensor. Otherwise itself.
  Atom Opened(const Atom& given);

  // Null for an ordinary tensor.
  const NarrowType* TypeOf(const Atom& tensor) const;
  void SetType(const Atom& tensor, const NarrowType* type);

  // `x` rounded to a small float, or whole numbers wrapped to a few bits. For a power of two,
  // `carry` is added to the bits of a float32, whose fraction is then dropped.
  Tensor Converted(const Tensor& x, const NarrowType& type, bool saturates, double carry = 0);

 private:
  const NarrowTensors& stored_;
  Builder& builder_;
  AtomMap<const NarrowType*> types_;
};

}  // namespace limber::compiler::onnx

#endif  // LIMBER_COMPILER_FRONTEND_ONNX_CONVERTERS_NARROW_VALUES_H_
