// ONNX's normalisations over batches, channels and chosen axes.

#include "compiler/frontend/onnx/converters/image/sliding.h"
#include "compiler/frontend/onnx/converters/operands.h"
#include "compiler/ops/common/support.h"

namespace limber::compiler::onnx {
namespace {

Tensor FloatInput(NodeView& node) {
  RequireFloat(node.Input(0));
  return TensorInput(node, 0);
}

Atom Epsilon(NodeView& node) { return Atom::Float(node.Float("epsilon", 1e-5F)); }

Atom BatchNormalization(NodeView& node) {
  Atoms operands;
  for (int position = 0; position < 5; ++position) operands.push_back(node.Input(position));
  const Exprs shape = operands[0].shape();
  if (shape.empty()) Fail("the data needs a batch axis");
  // Without `spatial`, every element of a sample is a channel of its own.
  if ((node.opset() < 9 && !node.Flag("spatial", true)) || shape.size() == 1) {
    operands[0] = AsMatrix(node.builder(), operands[0], 1);
    for (int i = 1; i < 5; ++i) operands[i] = node.Call("flatten", {operands[i]});
  }
  if (node.opset() < 7 && !node.Flag("is_test", false)) Fail("training mode is not supported");
  const bool is_training = node.opset() >= 14 && node.Flag("training_mode", false);
  // ONNX's momentum is the share that is kept.
  const Atom results =
      node.builder().Call("nn.batch_norm", operands,
                          {{"axis", Atom::Scalar(1)},
                           {"epsilon", Epsilon(node)},
                           {"momentum", Atom::Float(1 - node.Float("momentum", 0.9F))},
                           {"training", Atom::Bool(is_training)}});
  const auto result = [&](int index) { return node.builder().Field(results, index); };
  const Tensor y = Tensor(node.builder(), result(0)).Reshaped(shape);
  if (!is_training) return y;
  return Atom::Tuple({y, result(1), result(2)});
}

// Deviations from the mean, and the mean of their squares.
std::pair<Tensor, Tensor> Deviations(const Tensor& x, const Atom& axes) {
  const Tensor centred = x - x.Along("mean", axes);
  return {centred, centred.Power(2).Along("mean", axes)};
}

Atom InstanceNormalization(NodeView& node) {
  const Tensor x = FloatInput(node);
  if (x.rank() < 3) Fail("the data has rank ", x.rank(), ", but needs a spatial axis");
  const auto per_channel = [&](int position) {
    const Atom aligned = Aligned(node.builder(), node.Input(position), x, Atom::Integers({1}));
    return Tensor(node.builder(), aligned).As(x.dtype());
  };
  const auto [centred, variance] = Deviations(x, AxisRange(2, x.rank()));
  const Tensor normalized = centred * (variance + Epsilon(node).real()).Apply("rsqrt");
  return normalized * per_channel(1) + per_channel(2);
}

Atom GroupNormalization(NodeView& node) {
  Tensor x = FloatInput(node);
  if (x.rank() < 2) Fail("expected a batch and channels, but the rank is ", x.rank());
  if (DTypeFromCode(node.Int("stash_type", 1)) == DType::kFloat64) x = x.As(DType::kFloat64);
  const int64_t groups = CountAttribute(node, "num_groups");
  // Before opset 21, the channels of a group share their scale and their bias.
  const auto per_channel = [&](int position) {
    const Tensor given = TensorInput(node, position);
    if (node.opset() >= 21) return given;
    const Exprs shape = {groups, FloorDivide(x.shape()[1], groups)};
    return given.Reshaped({groups, 1}).Apply("broadcast_to", {Atom::Shape(shape)}).Apply("flatten");
  };
  return x
      .Apply("nn.group_norm", {per_channel(1), per_channel(2), Atom::Scalar(groups),
                               Atom::Scalar(1), AxisRange(2, x.rank()), Epsilon(node)})
      .As(node.Input(0).dtype());
}

Atom MeanVarianceNormalization(NodeView& node) {
  const Tensor x = FloatInput(node);
  const Atom axes =
      node.FindAttribute("axes", Atom::Kind::kTuple).value_or(Atom::Integers({0, 2, 3}));
  const auto [centred, variance] = Deviations(x, axes.fields().empty() ? Atom() : axes);
  const Tensor spread = variance.Apply("sqrt") + node.Float("epsilon", 1e-9F);
  return centred / spread;
}

Atom LpNormalization(NodeView& node) {
  const Tensor x = FloatInput(node);
  const int64_t order = node.Int("p", 2);
  if (order != 1 && order != 2) Fail("p is ", order, ", but must be 1 or 2");
  const Atom axes = Atom::Integers({node.Int("axis", -1)});
  const Tensor norm =
      order == 1 ? x.Apply("abs").Along("sum", axes) : x.Power(2).Along("sum", axes).Apply("sqrt");
  return (x / norm).Except(norm.Equals(0), 0);
}

// The mean over neighbouring channels is a pool, once the channels are an image's rows.
Atom LocalResponseNormalization(NodeView& node) {
  const Tensor x = FloatInput(node);
  const Expr area = Product(SpatialSizes(x));
  const int64_t size = CountAttribute(node, "size");
  const Atom one = Atom::Integers({1});
  const Tensor power =
      x.Power(2)
          .Reshaped({x.shape()[0], 1, x.shape()[1], area})
          .Apply("nn.avg_pool2d",
                 {Atom::Integers({size, 1}), one, Atom::Integers({(size - 1) / 2, 0, size / 2, 0}),
                  one, Atom::Bool(false), Atom::Bool(true)})
          .Reshaped(x.shape());
  const Tensor base = power * node.Float("alpha", 1e-4F) + node.Float("bias", 1);
  return x / base.Power(node.Float("beta", 0.75));
}

}  // namespace

Converters NormalizationConverters() {
  return {
      {"BatchNormalization", BatchNormalization},
      {"InstanceNormalization", Wide(InstanceNormalization)},
      {"GroupNormalization", Wide(GroupNormalization)},
      {"MeanVarianceNormalization", Wide(MeanVarianceNormalization)},
      {"LpNormalization", Wide(LpNormalization)},
      {"LRN", Wide(LocalResponseNormalization)},
  };
}

}  // namespace limber::compiler::onnx
