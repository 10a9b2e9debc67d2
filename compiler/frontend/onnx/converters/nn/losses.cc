// ONNX's losses, which pick each label's log-probability.

#include "compiler/frontend/onnx/converters/operands.h"
#include "compiler/ops/common/support.h"

namespace limber::compiler::onnx {
namespace {

// `log_probabilities` has its classes on axis 1, and the labels have its other axes.
Tensor Loss(NodeView& node, const Tensor& log_probabilities) {
  const Expr classes = log_probabilities.size(1);
  const Tensor given =
      InputOfShape(node, 1, ReducedShape(log_probabilities, AxisRange(1, 2), false));
  RequireIndices(given);
  Tensor labels = given.As(DType::kInt64);
  Tensor counts = labels.As(DType::kBool).Filled(1);
  if (const std::optional<Atom> ignored = node.FindAttribute("ignore_index", Atom::Kind::kScalar)) {
    counts = labels.With("not_equal", Expr(ignored->integer()));
    labels = Where(counts, labels, 0);
  }
  const Tensor picked =
      log_probabilities.Apply("gather_elements", {labels.Expanded(1), Atom::Scalar(1)})
          .Reshaped(labels.shape());
  const Tensor weights = node.HasInput(2)
                             ? InputOfShape(node, 2, {classes}).As(picked.dtype()).Taken(0, labels)
                             : picked.Filled(1);
  Tensor losses = Where(counts, -picked * weights, 0);

  const std::string reduction = node.String("reduction", "mean");
  Choice(Atom::String(reduction), "reduction", {"none", "sum", "mean"});
  if (reduction != "none") losses = losses.Apply("sum");
  if (reduction == "mean") losses = losses / Where(counts, weights, 0).Apply("sum");
  return losses;
}

Atom NegativeLogLikelihoodLoss(NodeView& node) {
  RequireFloat(node.Input(0));
  return Loss(node, TensorInput(node, 0));
}

Atom SoftmaxCrossEntropyLoss(NodeView& node) {
  const Tensor log_probabilities = TensorInput(node, 0).Apply("nn.log_softmax", {Atom::Scalar(1)});
  return Atom::Tuple({Loss(node, log_probabilities), log_probabilities});
}

}  // namespace

Converters LossConverters() {
  return {
      {"NegativeLogLikelihoodLoss", Wide(NegativeLogLikelihoodLoss)},
      {"SoftmaxCrossEntropyLoss", Wide(SoftmaxCrossEntropyLoss)},
  };
}

}  // namespace limber::compiler::onnx
