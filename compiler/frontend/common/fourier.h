// The discrete Fourier transform, as a formula.

#ifndef LIMBER_COMPILER_FRONTEND_COMMON_FOURIER_H_
#define LIMBER_COMPILER_FRONTEND_COMMON_FOURIER_H_

#include <optional>

#include "compiler/ops/common/tensor.h"

namespace limber::compiler {

struct Transform {
  bool is_inverse;
  bool is_one_sided;
  std::optional<Expr> length;
};

// The last axis of `signal` holds a real part, and perhaps an imaginary one. That of the result
// holds both, except after a one-sided inverse. An inverse divides by the length.
Tensor Fourier(const Tensor& signal, int axis, const Transform& transform);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_FRONTEND_COMMON_FOURIER_H_
