// Random numbers in float64. Each location in the source has a stream of its own, so what one draws
// does not depend on whether others run.

#ifndef LIMBER_COMPILER_FRONTEND_COMMON_RANDOM_H_
#define LIMBER_COMPILER_FRONTEND_COMMON_RANDOM_H_

#include <optional>

#include "compiler/ops/common/tensor.h"

namespace limber::compiler {

// Between 0 and 1, and equal to neither.
Tensor UniformNumbers(Builder& builder, const Exprs& shape, std::optional<double> seed = {});
// With mean 0 and variance 1.
Tensor NormalNumbers(Builder& builder, const Exprs& shape, std::optional<double> seed = {});

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_FRONTEND_COMMON_RANDOM_H_
