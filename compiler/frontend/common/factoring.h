// Factorisations of a stack of matrices, (matrices, rows, columns), in the forms that LAPACK gives.

#ifndef LIMBER_COMPILER_FRONTEND_COMMON_FACTORING_H_
#define LIMBER_COMPILER_FRONTEND_COMMON_FACTORING_H_

#include <utility>

#include "compiler/ops/common/tensor.h"

namespace limber::compiler {

// L below the diagonal and U from it on, and the row from 0 that was exchanged with each.
std::pair<Tensor, Tensor> FactorLu(const Tensor& matrices);
// Which of `rows` rows ends up in each place, after those exchanges.
Tensor RowOrder(const Tensor& pivots, const Expr& rows);
// L, from the lower triangle. Its diagonal is positive only if the matrix is positive-definite.
Tensor FactorCholesky(const Tensor& matrices);
// R from the diagonal on, with Householder's vectors below it, and their scales.
std::pair<Tensor, Tensor> FactorQr(const Tensor& matrices);
// The first columns of Q, as many as `factors` has.
Tensor MultiplyReflections(const Tensor& factors, const Tensor& scales);
// X, where matrices X = sides. Only one triangle is read, and with `is_unit` not its diagonal.
Tensor SolveTriangular(const Tensor& matrices, const Tensor& sides, bool is_upper, bool is_unit);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_FRONTEND_COMMON_FACTORING_H_
