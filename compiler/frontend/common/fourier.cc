// A short transform is a product with a matrix of sines and cosines. A long one is split into short
// ones, by Cooley and Tukey's method.

#include "compiler/frontend/common/fourier.h"

#include <algorithm>
#include <functional>
#include <numbers>

#include "compiler/ir/arith/printer.h"

namespace limber::compiler {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;
// A transform's sums cancel, and their rounding errors grow faster than those of an FFT.
constexpr DType kPrecise = DType::kFloat64;
// A real signal's first and middle bins are real. A negative one has the phase pi in NumPy and
// PyTorch, but PyTorch's exported atan2 gives -pi unless the imaginary part is above 0. So those
// bins are turned that way, by far less than any rounding error.
constexpr double kLean = 0x1p-70;

bool IsComplex(const Tensor& signal) {
  const Expr parts = signal.size(-1);
  if (!parts.IsLiteral(1) && !parts.IsLiteral(2))
    Fail("a signal's last axis has size ", ToString(parts), ", not 1 or 2");
  return parts.IsLiteral(2);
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

}  // namespace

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

}  // namespace limber::compiler
