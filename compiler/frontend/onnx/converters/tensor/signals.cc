// ONNX's signal processing. A short Fourier transform is a product with a matrix of sines and
// cosines. A long one is split into short ones, by Cooley and Tukey's method.

#include <algorithm>
#include <functional>
#include <numbers>

#include "compiler/frontend/onnx/converters/operands.h"
#include "compiler/ops/common/support.h"

namespace limber::compiler::onnx {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;
// A transform's sums cancel, and their rounding errors grow faster than those of an FFT.
constexpr DType kPrecise = DType::kFloat64;
// A real signal's first and middle bins are real. A negative one has the phase pi in NumPy and
// PyTorch, but PyTorch's exported atan2 gives -pi unless the imaginary part is above 0. So those
// bins are turned that way, by far less than any rounding error.
constexpr double kLean = 0x1p-70;

struct Transform {
  bool is_inverse;
  bool is_one_sided;
  std::optional<Expr> length;
};

// The last axis holds a real part, and perhaps an imaginary one.
bool IsComplex(const Tensor& signal) {
  const int64_t parts = RequireLiteral(signal.size(-1), "the size of a signal's last axis");
  if (parts != 1 && parts != 2) Fail("a signal's last axis has size ", parts, ", not 1 or 2");
  return parts == 2;
}

// Each bin of a one-sided spectrum also stands for its mirror image, unless it is that image.
Tensor Multiplicities(const Tensor& bins, const Expr& length) {
  return ((bins * 2) % Max(length, 1)).With("not_equal", 0).As(kPrecise) + 1;
}

struct Complex {
  Tensor real;
  std::optional<Tensor> imaginary;  // Nothing stands for zeros.

  Complex Map(absl::FunctionRef<Tensor(const Tensor&)> map) const {
    return {map(real), imaginary ? std::optional(map(*imaginary)) : std::nullopt};
  }
};

// `x` times the matrix of exp(i * turn * row * column / length), by `multiply`.
Complex Turned(const Complex& x, absl::FunctionRef<Tensor(const Tensor&, const Tensor&)> multiply,
               const Expr& rows, const Expr& columns, const Expr& length, double turn) {
  Builder& builder = x.real.builder();
  const Tensor steps = Positions(builder, rows).Expanded(1) * Positions(builder, columns);
  const Tensor angles = (steps % Max(length, 1)).As(kPrecise) / length * turn;
  const Tensor cosines = angles.Apply("cos");
  const Tensor sines = angles.Apply("sin");
  if (!x.imaginary) return {multiply(x.real, cosines), multiply(x.real, sines)};
  return {multiply(x.real, cosines) - multiply(*x.imaginary, sines),
          multiply(x.real, sines) + multiply(*x.imaginary, cosines)};
}

// The length of the first of two transforms, or 1 if it is better not to split.
int64_t Radix(const Expr& length) {
  constexpr int64_t kLongest = 32;
  const int64_t known = length.AsInteger().value_or(0);
  for (int64_t radix = std::min(kLongest, known / 8); known > kLongest && radix > 1; --radix) {
    if (known % radix == 0) return radix;
  }
  return 1;
}

// The first `bins` of the transform of each row, which has zeros after it up to `length`.
Complex TransformRows(const Complex& x, const Expr& length, const Expr& bins, double turn) {
  const int64_t radix = Radix(length);
  if (radix == 1) return Turned(x, MatrixProduct, x.real.size(1), bins, length, turn);
  const int64_t rest = length->integer / radix;
  const Expr rows = x.real.size(0);
  const Complex strided = x.Map([&](const Tensor& part) {
    return part.Resized(1, length).Reshaped({rows, radix, rest}).Swapped(1, 2);
  });
  const Complex inner = Turned(strided, MatrixProduct, radix, radix, radix, turn);
  const Complex twiddled =
      Turned(inner, std::multiplies(), rest, radix, length, turn).Map([&](const Tensor& part) {
        return part.Swapped(1, 2).Reshaped({rows * radix, rest});
      });
  const Expr outer = Simplify(CeilDivide(bins, radix));
  return TransformRows(twiddled, rest, outer, turn).Map([&](const Tensor& part) {
    return part.Reshaped({rows, radix, outer})
        .Swapped(1, 2)
        .Reshaped({rows, outer * radix})
        .Part(1, 0, bins);
  });
}

Tensor Fourier(const Tensor& signal, int axis, const Transform& transform) {
  RequireFloat(signal);
  Builder& builder = signal.builder();
  const bool is_complex = IsComplex(signal);
  const bool gives_reals = transform.is_inverse && transform.is_one_sided;
  const Expr given = signal.size(axis);
  const Expr length = transform.length.value_or(gives_reals ? Max(given - 1, 0) * 2 : given);
  const Expr half = FloorDivide(length, 2) + 1;
  // Samples beyond the length are dropped, and missing ones are zeros, which add nothing.
  const Expr used = RequireSizes(builder, {Min(given, gives_reals ? half : length)})[0];
  const Expr bins = Simplify(transform.is_one_sided && !gives_reals ? half : length);
  Tensor samples = signal.Part(axis, 0, used).Swapped(axis, -2).As(kPrecise);
  if (gives_reals) samples = samples * Multiplicities(Positions(builder, used), length).Expanded(1);
  Exprs shape(samples.shape().begin(), samples.shape().end() - 2);
  const auto rows = [&](int part) { return samples.At(-1, part).Reshaped({Product(shape), used}); };
  const Complex given_rows = {rows(0), is_complex ? std::optional(rows(1)) : std::nullopt};
  shape.push_back(bins);
  const Complex spectrum =
      TransformRows(given_rows, Simplify(length), bins, transform.is_inverse ? kTurn : -kTurn)
          .Map([&](const Tensor& part) {
            return (transform.is_inverse ? part / length : part).Reshaped(shape);
          });
  const Tensor& real = spectrum.real;
  Tensor imaginary = spectrum.imaginary.value();
  if (!is_complex && !transform.is_inverse)
    imaginary =
        imaginary.Except(Multiplicities(Positions(builder, bins), length).Equals(1), real * -kLean);
  const Tensor result =
      gives_reals ? real.Expanded(-1) : Joined(-1, {real.Expanded(-1), imaginary.Expanded(-1)});
  return result.Swapped(axis, -2).As(signal.dtype());
}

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
