// The factorisations from which Python's side composes determinants, inverses and solutions.

#include "compiler/frontend/common/factoring.h"
#include "compiler/frontend/torch/converters/converter.h"
#include "compiler/ops/common/broadcast.h"

namespace limber::compiler::torch {
namespace {

Exprs BatchOf(const Tensor& x) { return {x.shape().begin(), x.shape().end() - 2}; }

// As (matrices, rows, columns). Elimination loses digits, so it works in float64.
Tensor Stacked(const Tensor& x, Exprs batch) {
  const Expr count = Product(batch);
  batch.insert(batch.end(), {x.size(-2), x.size(-1)});
  return Broadcast(x, batch).As(DType::kFloat64).Reshaped({count, x.size(-2), x.size(-1)});
}

Tensor Stacked(const Tensor& x) { return Stacked(x, BatchOf(x)); }

// LAPACK's status: 1 + the first position on the diagonal that is bad, or 0 if none is.
Tensor Status(const Tensor& matrices, absl::FunctionRef<Tensor(const Tensor&)> is_bad) {
  const Expr count = Min(matrices.size(1), matrices.size(2));
  const Tensor places = Positions(matrices.builder(), count);
  const Tensor diagonals = matrices.Regrouped(2, {matrices.size(1) * matrices.size(2)})
                               .Taken(1, places * (matrices.size(2) + 1));
  const Tensor first =
      Where(is_bad(diagonals), places + 1, count + 1).Apply("min", {Atom::Scalar(1)});
  return first.Except(first > count, 0);
}

void RequireSuccess(const Tensor& status, const char* message) {
  status.builder().Require(Not(ItemOf(status.As(DType::kBool).Apply("max"))), message);
}

Atom LuFactor(NodeView& node) {
  if (!node.Flag("pivot")) Fail("LU without pivoting is not supported");
  const auto [factors, pivots] = FactorLu(Stacked(node.Input(0)));
  const Tensor status = Status(factors, [](const Tensor& x) { return x.Equals(0); });
  if (node.Flag("check_errors")) RequireSuccess(status, "the matrix is singular");
  return Atom::Tuple({node.Shaped(factors), node.Shaped(pivots + 1, 1), node.Shaped(status, 2)});
}

Atom LuUnpack(NodeView& node) {
  node.Ignore({"unpack_data", "unpack_pivots"});
  Builder& builder = node.builder();
  const Tensor factors = node.Input(0);
  const Expr rows = factors.size(-2);
  const Expr count = Min(rows, factors.size(-1));
  const Tensor pivots = node.Input(1, DType::kInt64).Reshaped({Product(BatchOf(factors)), count});
  const Tensor places = Positions(builder, rows, 0, 2);
  const auto unless_empty = [&](int which, const Tensor& x) {
    return Product(node.shape(which)).IsLiteral(0) ? Zeros(builder, node.shape(which), x.dtype())
                                                   : node.Shaped(x, which);
  };
  const Tensor lower = factors.Part(-1, 0, count).Apply("tril", {Atom::Scalar(-1)});
  return Atom::Tuple({unless_empty(0, RowOrder(pivots - 1, rows).Expanded(1).Equals(places)),
                      unless_empty(1, lower.Except(places.Equals(Positions(builder, count)), 1)),
                      unless_empty(2, factors.Part(-2, 0, count).Apply("triu"))});
}

Atom Cholesky(NodeView& node) {
  const int axis = node.Flag("upper") ? 1 : 2;
  const Tensor lower = FactorCholesky(Stacked(node.Input(0)).Swapped(axis, 2));
  const Tensor status = Status(lower, [](const Tensor& x) { return (x > 0).Apply("logical_not"); });
  if (node.Flag("check_errors")) RequireSuccess(status, "the matrix is not positive-definite");
  return Atom::Tuple({node.Shaped(lower.Swapped(axis, 2)), node.Shaped(status, 1)});
}

// X A = B is the transpose of a problem with A on the left.
Atom Substitute(NodeView& node) {
  const Exprs batch =
      BroadcastShapes(node.builder(), BatchOf(node.Input(0)), BatchOf(node.Input(1)));
  const bool is_left = node.Flag("left");
  const auto operand = [&](int which) {
    return Stacked(node.Input(which), batch).Swapped(is_left ? 2 : 1, 2);
  };
  const Tensor solutions = SolveTriangular(operand(0), operand(1), node.Flag("upper") == is_left,
                                           node.Flag("unitriangular"));
  return node.Shaped(solutions.Swapped(is_left ? 2 : 1, 2));
}

Atom Householder(NodeView& node) {
  const auto [factors, scales] = FactorQr(Stacked(node.Input(0)));
  return Atom::Tuple({node.Shaped(factors), node.Shaped(scales, 1)});
}

Atom HouseholderProduct(NodeView& node) {
  const Tensor factors = Stacked(node.Input(0));
  const Tensor scales = node.Input(1, DType::kFloat64);
  return node.Shaped(
      MultiplyReflections(factors, scales.Reshaped({factors.size(0), scales.size(-1)})));
}

Atom CheckErrors(NodeView& node) {
  node.Ignore({"api_name", "is_matrix"});
  RequireSuccess(node.Input(0), "the matrix is singular, or is not positive-definite");
  return {};
}

}  // namespace

Converters MatrixConverters() {
  return {
      {{"linalg_lu_factor_ex"}, LuFactor},
      {{"lu_unpack"}, LuUnpack},
      {{"linalg_cholesky_ex"}, Cholesky},
      {{"linalg_solve_triangular"}, Substitute},
      {{"geqrf"}, Householder},
      {{"linalg_householder_product"}, HouseholderProduct},
      {{"_linalg_check_errors"}, CheckErrors},
  };
}

}  // namespace limber::compiler::torch
