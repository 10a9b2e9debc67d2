// ONNX's determinant, by Gaussian elimination with partial pivoting: one loop step for each column.

#include "compiler/frontend/common/loops.h"
#include "compiler/frontend/onnx/converters/operands.h"
#include "compiler/ops/common/support.h"

namespace limber::compiler::onnx {
namespace {

// Clears a column of `matrices`, and multiplies `products` by its pivot. The rows that have held
// a pivot are not read again.
LoopValues Eliminate(const Tensor& matrices, const Tensor& products, const Expr& column) {
  const Tensor rows = Positions(matrices.builder(), matrices.size(1));
  const Tensor sizes = Where(rows >= column, matrices.At(2, column).Apply("abs"), -1);
  const Tensor best = sizes.Along("argmax", 1);
  const Tensor order =
      Where(rows.Equals(column), best, Where(rows.With("not_equal", best), rows, column));
  const Tensor sources = order.Expanded(2).Apply("broadcast_to", {Atom::Shape(matrices.shape())});
  const Tensor exchanged = matrices.Apply("gather_elements", {sources, Atom::Scalar(1)});
  const Tensor pivot_rows = exchanged.At(1, column);
  const Tensor pivots = pivot_rows.At(1, column).Expanded(1);
  const Tensor factors = exchanged.At(2, column) / Where(pivots.With("not_equal", 0), pivots, 1);
  return {{exchanged - factors.Expanded(2) * pivot_rows.Expanded(1),
           products * Where(best.Equals(column), pivots, -pivots)}};
}

Atom Det(NodeView& node) {
  Builder& builder = node.builder();
  const Tensor x = TensorInput(node, 0);
  RequireFloat(x);
  const Expr size = x.size(-1);
  builder.RequireEqual(x.size(-2), size, "the matrices must be square");
  const Exprs batch(x.shape().begin(), x.shape().end() - 2);
  const Tensor matrices = x.Reshaped({Product(batch), size, size});
  const Tensor ones = Zeros(builder, {Product(batch), 1}, matrices.dtype()) + 1;
  const LoopValues loop =
      BuildLoop(builder, {size}, {matrices, ones}, [&](const Expr& column, const Atoms& carried) {
        return Eliminate({builder, carried[0]}, {builder, carried[1]}, column);
      });
  return Tensor(builder, loop.carried[1]).Reshaped(batch);
}

}  // namespace

Converters DeterminantConverters() { return {{"Det", Wide(Det)}}; }

}  // namespace limber::compiler::onnx
