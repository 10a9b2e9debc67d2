// ONNX's signal processing: transforms, windows and mel bands.

#include <numbers>

#include "compiler/frontend/common/fourier.h"
#include "compiler/frontend/onnx/converters/operands.h"
#include "compiler/ops/common/support.h"

namespace limber::compiler::onnx {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;
constexpr DType kPrecise = DType::kFloat64;

// The transform along `axis`, which is known only at run time and is at least `first`.
Atom FourierFrom(int first, const Tensor& signal, const Expr& axis, const Transform& transform) {
  if (first == signal.rank() - 2) return Fourier(signal, first, transform);
  Builder& builder = signal.builder();
  Block here = builder.BuildBlock({}, [&]() -> Atom { return Fourier(signal, first, transform); });
  Block later =
      builder.BuildBlock({}, [&] { return FourierFrom(first + 1, signal, axis, transform); });
  return builder.If(Atom::Scalar(Equal(axis, first)), std::move(here), std::move(later));
}

Atom Dft(NodeView& node) {
  Builder& builder = node.builder();
  const Tensor signal = TensorInput(node, 0);
  const int rank = signal.rank();
  if (rank < 2) Fail("a signal of rank ", rank, " has no axis to transform");
  Transform transform = {node.Flag("inverse", false), node.Flag("onesided", false)};
  if (node.HasInput(1)) transform.length = node.InputInteger(1);
  Expr given = node.opset() < 20 ? node.Int("axis", 1) : -2;
  if (node.opset() >= 20 && node.HasInput(2)) given = node.InputInteger(2);
  const Expr axis = builder.analyzer().Simplify(Select(Less(given, 0), given + rank, given));
  builder.Require(IsWithin(axis, rank - 1), "axis {0} is not an axis of the signal", given);
  if (const auto known = axis.AsInteger())
    return Fourier(signal, static_cast<int>(*known), transform);
  const Tensor result(builder, builder.WithSymbols(FourierFrom(0, signal, axis, transform)));
  return result.Regrouped(1, {transform.is_inverse && transform.is_one_sided ? 1 : 2});
}

Atom Stft(NodeView& node) {
  Builder& builder = node.builder();
  // PyTorch leaves out the axis of a real signal's one component.
  const Tensor signal =
      node.Input(0).rank() == 2 ? TensorInput(node, 0).Expanded(2) : InputOfRank(node, 0, 3);
  const Expr step = node.InputInteger(1);
  Expr length = node.HasInput(2) ? InputOfRank(node, 2, 1).size(0) : signal.size(1);
  if (node.HasInput(3)) length = node.InputInteger(3);
  builder.Require(Less(0, step), "frame_step is {0}, but must be positive", step);
  builder.Require(LessEqual(length, signal.size(1)), "a frame of {0} exceeds the signal of {1}",
                  length, signal.size(1));
  const Tensor starts = Positions(builder, FloorDivide(signal.size(1) - length, step) + 1) * step;
  Tensor frames = signal.Taken(1, starts.Expanded(1) + Positions(builder, length));
  if (node.HasInput(2)) frames = frames * InputOfShape(node, 2, {length}).Expanded(1);
  return Fourier(frames, 2, {.is_inverse = false, .is_one_sided = node.Flag("onesided", true)});
}

DType OutputDType(NodeView& node) { return DTypeFromCode(node.Int("output_datatype", 1)); }

// The sum of each coefficient times the cosine of its multiple of the phase.
Atom CosineWindow(NodeView& node, const std::vector<double>& coefficients) {
  const Expr size = node.InputInteger(0);
  const Expr period = node.Flag("periodic", true) ? size : size - 1;
  const Tensor phases = Positions(node.builder(), size).As(kPrecise) * kTurn / period;
  Tensor window = phases.Filled(coefficients[0]);
  for (int k = 1; k < std::ssize(coefficients); ++k) {
    window = window + (phases * k).Apply("cos") * coefficients[k];
  }
  return window.As(OutputDType(node));
}

Atom HammingWindow(NodeView& node) {
  if (node.opset() < 29) return CosineWindow(node, {25.0 / 46, -21.0 / 46});
  return CosineWindow(node, {node.Float("alpha", 0.54F), -node.Float("beta", 0.46F)});
}

// Each band is a triangle over three neighbouring edges, which are evenly spaced in mels and then
// rounded down to bins. The mel scale's constant factor cancels.
Atom MelWeightMatrix(NodeView& node) {
  constexpr double kBreakHertz = 700;
  Builder& builder = node.builder();
  const Expr bands = RequireSizes(builder, {node.InputInteger(0)})[0];
  const Expr length = node.InputInteger(1);
  const auto number = [&](int position) {
    return TensorInput(node, position).Reshaped({}).As(kPrecise);
  };
  const Tensor lowest = (number(3) / kBreakHertz + 1).Apply("log");
  const Tensor spacing = ((number(4) / kBreakHertz + 1).Apply("log") - lowest) / (bands + 2);
  const auto edges = [&](int first) {
    const Tensor mels = (Positions(builder, bands).As(kPrecise) + first) * spacing + lowest;
    const Tensor hertz = (mels.Apply("exp") - 1) * kBreakHertz;
    return (hertz * (length + 1) / number(2)).Apply("floor");
  };
  const Tensor left = edges(0);
  const Tensor peak = edges(1);
  const Tensor right = edges(2);
  const Tensor bins = Positions(builder, FloorDivide(length, 2) + 1).As(kPrecise).Expanded(1);
  const Tensor rising = (bins - left) / (peak - left).AtLeast(1);
  const Tensor falling = (right - bins) / (right - peak).AtLeast(1);
  const Tensor slopes = rising.AtMost(falling).Apply("nn.relu");
  return Where(bins.With("not_equal", peak), slopes, 1).As(OutputDType(node));
}

}  // namespace

Converters SignalConverters() {
  return {
      {"DFT", Dft},
      {"STFT", Wide(Stft)},
      {"HannWindow", [](NodeView& node) { return CosineWindow(node, {0.5, -0.5}); }},
      {"HammingWindow", HammingWindow},
      {"BlackmanWindow", [](NodeView& node) { return CosineWindow(node, {0.42, -0.5, 0.08}); }},
      {"MelWeightMatrix", MelWeightMatrix},
  };
}

}  // namespace limber::compiler::onnx
