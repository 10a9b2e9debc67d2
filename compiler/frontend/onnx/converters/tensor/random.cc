// ONNX's random operators. Each run of a node draws a key from the VM, and each element is a hash
// of that key and its position. So the values do not depend on how threads share the work.

#include <bit>
#include <numbers>

#include "compiler/frontend/common/loops.h"
#include "compiler/frontend/onnx/converters/operands.h"
#include "compiler/ops/common/support.h"
#include "vm/format/builtin_names.h"

namespace limber::compiler::onnx {
namespace {

Tensor Word(Builder& builder, uint64_t bits) {
  return {builder, Atom::Constant(Integer(DType::kUInt64, static_cast<int64_t>(bits)))};
}

// The mixing function of the SplitMix64 generator.
Tensor Mixed(Tensor x) {
  x = (x ^ (x >> 30)) * Word(x.builder(), 0xbf58476d1ce4e5b9);
  x = (x ^ (x >> 27)) * Word(x.builder(), 0x94d049bb133111eb);
  return x ^ (x >> 31);
}

// Each node has a stream of its own, so what one draws does not depend on whether others run.
Tensor DrawKey(NodeView& node) {
  Builder& builder = node.builder();
  uint64_t stream = 0;
  for (const unsigned char letter : builder.location().node) stream = stream * 257 + letter;
  const std::optional<Atom> seed = node.FindAttribute("seed", Atom::Kind::kScalar);
  const Atoms arguments = {Atom::Scalar(stream),
                           seed ? Atom::Scalar(std::bit_cast<int64_t>(seed->real())) : Atom()};
  const Atom key =
      node.Call("call_packed", {Atom::String(builtin_name::kRandomKey), Atom::Tuple(arguments),
                                Atom::OfType(Type::Tensor(DType::kUInt64, {2}))});
  const auto word = [&](int position) {
    return Tensor(builder, SliceAt(builder, key, 0, position));
  };
  return Mixed(Mixed(word(0)) + word(1));
}

// Values of float64 between 0 and 1, and equal to neither.
Tensor Uniform(NodeView& node, const Exprs& shape) {
  Builder& builder = node.builder();
  const Exprs sizes = RequireSizes(builder, shape);
  const Tensor counters = Positions(builder, Product(sizes)).As(DType::kUInt64) + 1;
  const Tensor start = DrawKey(node);
  const Tensor bits = Mixed(counters * Word(builder, 0x9e3779b97f4a7c15) + start) >> 12;
  return ((bits.As(DType::kFloat64) + 0.5) * 0x1p-52).Reshaped(sizes);
}

Tensor ScaledUniform(NodeView& node, const Exprs& shape) {
  const double low = node.Float("low", 0);
  return Uniform(node, shape) * (node.Float("high", 1) - low) + low;
}

// The Box-Muller transform.
Tensor Normal(NodeView& node, const Exprs& shape) {
  const Tensor radii = (Uniform(node, shape).Apply("log") * -2).Apply("sqrt");
  const Tensor angles = Uniform(node, shape) * (2 * std::numbers::pi);
  return radii * angles.Apply("cos") * node.Float("scale", 1) + node.Float("mean", 0);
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
