// ONNX's random operators.

#include "compiler/frontend/common/random.h"

#include "compiler/frontend/onnx/converters/operands.h"
#include "compiler/ops/common/support.h"

namespace limber::compiler::onnx {
namespace {

Tensor Uniform(NodeView& node, const Exprs& shape) {
  return UniformNumbers(node.builder(), shape, OptionalFloat(node, "seed"));
}

Tensor ScaledUniform(NodeView& node, const Exprs& shape) {
  const double low = node.Float("low", 0);
  return Uniform(node, shape) * (node.Float("high", 1) - low) + low;
}

Tensor Normal(NodeView& node, const Exprs& shape) {
  const Tensor standard = NormalNumbers(node.builder(), shape, OptionalFloat(node, "seed"));
  return standard * node.Float("scale", 1) + node.Float("mean", 0);
}

DType ResultDType(NodeView& node, DType fallback) {
  const std::optional<Atom> code = node.FindAttribute("dtype", Atom::Kind::kScalar);
  return code ? DTypeFromCode(code->integer()) : fallback;
}

using Distribution = Tensor (*)(NodeView&, const Exprs&);

Convert OfGivenShape(Distribution draw) {
  return [=](NodeView& node) -> Atom {
    return draw(node, ShapeAttribute(node, "shape")).As(ResultDType(node, DType::kFloat32));
  };
}

Convert LikeInput(Distribution draw) {
  return [=](NodeView& node) -> Atom {
    return draw(node, node.Input(0).shape()).As(ResultDType(node, node.Input(0).dtype()));
  };
}

Atom Bernoulli(NodeView& node) {
  const Tensor chances = TensorInput(node, 0);
  return (Uniform(node, chances.shape()) < chances.As(DType::kFloat64))
      .As(ResultDType(node, chances.dtype()));
}

// A sample is the number of classes whose cumulative weight lies below a uniform threshold.
Atom Multinomial(NodeView& node) {
  const Tensor scores = InputOfRank(node, 0, 2).As(DType::kFloat64);
  const Tensor totals =
      (scores - scores.Along("max", 1)).Apply("exp").Apply("cumsum", {Atom::Scalar(1)});
  const Tensor thresholds =
      totals.Along("max", 1) *
      Uniform(node, {scores.size(0), CountAttribute(node, "sample_size", 0, 1)});
  return (totals.Expanded(1) < thresholds.Expanded(2)).As(ResultDType(node, DType::kInt32)).Sum(2);
}

}  // namespace

Converters RandomConverters() {
  return {
      {"RandomUniform", OfGivenShape(ScaledUniform)},
      {"RandomUniformLike", LikeInput(ScaledUniform)},
      {"RandomNormal", OfGivenShape(Normal)},
      {"RandomNormalLike", LikeInput(Normal)},
      {"Bernoulli", Bernoulli},
      {"Multinomial", Multinomial},
  };
}

}  // namespace limber::compiler::onnx
