// Each is a loop with one step for each column, and each step updates the whole matrix.

#include "compiler/frontend/common/factoring.h"

#include <vector>

#include "compiler/frontend/common/loops.h"

namespace limber::compiler {
namespace {

using Matrices = std::vector<Tensor>;

Matrices ForEachColumn(const Expr& count, const Matrices& initial,
                       absl::FunctionRef<Matrices(const Expr& column, const Matrices&)> step) {
  Builder& builder = initial[0].builder();
  if (Simplify(count).IsLiteral(0)) return initial;
  const auto as_tensors = [&](const Atoms& atoms) {
    Matrices tensors;
    for (const Atom& atom : atoms) tensors.emplace_back(builder, atom);
    return tensors;
  };
  const auto emit_step = [&](const Expr& column, const Atoms& carried) {
    const Matrices next = step(column, as_tensors(carried));
    return LoopValues{{next.begin(), next.end()}};
  };
  Matrices last =
      as_tensors(BuildLoop(builder, {count}, {initial.begin(), initial.end()}, emit_step).carried);
  for (size_t i = 0; i < last.size(); ++i) last[i] = last[i].Reshaped(initial[i].shape());
  return last;
}

Tensor RowNumbers(const Tensor& matrices) {
  return Positions(matrices.builder(), matrices.size(1), 0, 2);
}
Tensor ColumnNumbers(const Tensor& matrices) {
  return Positions(matrices.builder(), matrices.size(2));
}
Tensor RowOf(const Tensor& matrices, const Expr& row) { return matrices.At(1, row).Expanded(1); }
Tensor ColumnOf(const Tensor& matrices, const Expr& column) {
  return matrices.At(2, column).Expanded(2);
}

// `x` with `row` exchanged for the one that `others` has for each matrix.
Tensor Exchanged(const Tensor& x, const Expr& row, const Tensor& others) {
  const Tensor rows = RowNumbers(x);
  const Tensor order =
      Where(rows.Equals(row), others, Where(rows.With("not_equal", others), rows, row));
  return x.Apply("gather_elements",
                 {order.Apply("broadcast_to", {Atom::Shape(x.shape())}), Atom::Scalar(1)});
}

// `x` times the reflection whose vector is 1 at `column`, and is `stored` below that.
Tensor Reflected(const Tensor& x, const Tensor& stored, const Tensor& scale, const Expr& column) {
  const Tensor rows = RowNumbers(x);
  const Tensor vector = Where(rows > column, stored, rows.Equals(column).As(x.dtype()));
  return x - vector * scale * (vector * x).Along("sum", 1);
}

}  // namespace

std::pair<Tensor, Tensor> FactorLu(const Tensor& matrices) {
  const Expr count = Min(matrices.size(1), matrices.size(2));
  const Tensor none = Zeros(matrices.builder(), {matrices.size(0), 1, count}, DType::kInt64);
  const Matrices last =
      ForEachColumn(count, {matrices, none}, [](const Expr& k, const Matrices& so_far) {
        const Tensor rows = RowNumbers(so_far[0]);
        const Tensor columns = ColumnNumbers(so_far[0]);
        const Tensor best =
            Where(rows >= k, ColumnOf(so_far[0], k).Apply("abs"), -1).Along("argmax", 1);
        const Tensor x = Exchanged(so_far[0], k, best);
        const Tensor pivots = ColumnOf(RowOf(x, k), k);
        const Tensor factors = ColumnOf(x, k) / pivots.Except(pivots.Equals(0), 1);
        const Tensor cleared = Where(columns.Equals(k), factors, x - factors * RowOf(x, k));
        return Matrices{Where((rows > k) & (columns >= k), cleared, x),
                        so_far[1].Except(ColumnNumbers(so_far[1]).Equals(k), best)};
      });
  return {last[0], last[1].At(1, 0)};
}

Tensor RowOrder(const Tensor& pivots, const Expr& rows) {
  const Tensor start = Positions(pivots.builder(), rows, 0, 2)
                           .Apply("broadcast_to", {Atom::Shape({pivots.size(0), rows, 1})});
  const auto exchange = [&](const Expr& k, const Matrices& order) {
    return Matrices{Exchanged(order[0], k, ColumnOf(pivots.Expanded(1), k))};
  };
  return ForEachColumn(pivots.size(1), {start}, exchange)[0].At(2, 0);
}

Tensor FactorCholesky(const Tensor& matrices) {
  const auto eliminate = [](const Expr& k, const Matrices& so_far) {
    const Tensor& x = so_far[0];
    const Tensor column = ColumnOf(x, k) / ColumnOf(RowOf(x, k), k).Power(0.5);
    const Tensor rest = Where(ColumnNumbers(x) > k, x - column * column.Swapped(1, 2), x);
    return Matrices{Where(ColumnNumbers(x).Equals(k), column, rest)};
  };
  return ForEachColumn(matrices.size(1), {matrices}, eliminate)[0].Apply("tril");
}

std::pair<Tensor, Tensor> FactorQr(const Tensor& matrices) {
  const Expr count = Min(matrices.size(1), matrices.size(2));
  const Tensor none = Zeros(matrices.builder(), {matrices.size(0), 1, count}, matrices.dtype());
  const Matrices last =
      ForEachColumn(count, {matrices, none}, [](const Expr& k, const Matrices& so_far) {
        const Tensor& x = so_far[0];
        const Tensor rows = RowNumbers(x);
        const Tensor column = ColumnOf(x, k);
        const Tensor first = RowOf(column, k);
        const Tensor below = Where(rows > k, column.Power(2), 0).Along("sum", 1);
        const Tensor length = (first.Power(2) + below).Power(0.5);
        const Tensor image = Where(first < 0, length, -length).Except(below.Equals(0), first);
        const Tensor scale = ((image - first) / image).Except(below.Equals(0), 0);
        const Tensor vector = (column / (first - image)).Except(below.Equals(0), 0);
        const Tensor rest = Where(ColumnNumbers(x) >= k, Reflected(x, vector, scale, k), x);
        return Matrices{rest.Except(ColumnNumbers(x).Equals(k) & (rows > k), vector),
                        so_far[1].Except(ColumnNumbers(so_far[1]).Equals(k), scale)};
      });
  return {last[0], last[1].At(1, 0)};
}

Tensor MultiplyReflections(const Tensor& factors, const Tensor& scales) {
  const Tensor identity = RowNumbers(factors)
                              .Equals(ColumnNumbers(factors))
                              .As(factors.dtype())
                              .Apply("broadcast_to", {Atom::Shape(factors.shape())});
  const auto reflect = [&](const Expr& step, const Matrices& product) {
    const Expr k = scales.size(1) - 1 - step;
    return Matrices{
        Reflected(product[0], ColumnOf(factors, k), ColumnOf(scales.Expanded(1), k), k)};
  };
  return ForEachColumn(scales.size(1), {identity}, reflect)[0];
}

Tensor SolveTriangular(const Tensor& matrices, const Tensor& sides, bool is_upper, bool is_unit) {
  const auto substitute = [&](const Expr& step, const Matrices& so_far) {
    const Tensor& x = so_far[0];
    const Expr k = is_upper ? matrices.size(1) - 1 - step : step;
    const Tensor column = ColumnOf(matrices, k);
    const Tensor solved = is_unit ? RowOf(x, k) : RowOf(x, k) / RowOf(column, k);
    const Tensor rows = RowNumbers(x);
    return Matrices{Where(is_upper ? rows < k : rows > k, x - column * solved, x)
                        .Except(rows.Equals(k), solved)};
  };
  return ForEachColumn(matrices.size(1), {sides}, substitute)[0];
}

}  // namespace limber::compiler
