// ONNX's determinant: the product of the pivots, with a change of sign for each exchange of rows.

#include "compiler/frontend/common/factoring.h"
#include "compiler/frontend/onnx/converters/operands.h"
#include "compiler/ops/common/support.h"

namespace limber::compiler::onnx {
namespace {

Atom Det(NodeView& node) {
  Builder& builder = node.builder();
  const Tensor x = TensorInput(node, 0);
  RequireFloat(x);
  const Expr size = x.size(-1);
  builder.RequireEqual(x.size(-2), size, "the matrices must be square");
  const Exprs batch(x.shape().begin(), x.shape().end() - 2);
  const auto [factors, pivots] = FactorLu(x.Reshaped({Product(batch), size, size}));
  const Tensor places = Positions(builder, size);
  const Tensor diagonals = factors.Regrouped(2, {size * size}).Taken(1, places * (size + 1));
  return Where(pivots.Equals(places), diagonals, -diagonals)
      .Apply("prod", {Atom::Scalar(1)})
      .Reshaped(batch);
}

}  // namespace

Converters DeterminantConverters() { return {{"Det", Wide(Det)}}; }

}  // namespace limber::compiler::onnx
