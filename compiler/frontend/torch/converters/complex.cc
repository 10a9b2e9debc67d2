// Complex arithmetic and Fourier transforms, on tensors whose last axis holds the two parts.

#include "compiler/frontend/common/fourier.h"
#include "compiler/frontend/torch/converters/converter.h"
#include "compiler/ops/common/broadcast.h"

namespace limber::compiler::torch {
namespace {

struct Parts {
  // Of a complex argument, or of a real one.
  static Parts Of(NodeView& node, Key key) {
    const DType dtype = IsFloat(node.dtype()) ? Widened(node.dtype()) : DType::kFloat64;
    const Atom given = node.Get(key);
    if (given.Is(Atom::Kind::kTuple))
      return {node.AsTensor(given.fields()[0], dtype), node.AsTensor(given.fields()[1], dtype)};
    const Tensor x = node.AsTensor(given, dtype);
    return node.IsComplex(key) ? Parts{x.At(-1, 0), x.At(-1, 1)} : Parts{x, x.Filled(0)};
  }

  Parts operator*(const Parts& other) const {
    return {real * other.real - imaginary * other.imaginary,
            real * other.imaginary + imaginary * other.real};
  }
  Tensor Norm() const { return real * real + imaginary * imaginary; }

  Tensor Packed() const {
    const Exprs shape = BroadcastShapes(real.builder(), real.shape(), imaginary.shape());
    return Joined(-1,
                  {Broadcast(real, shape).Expanded(-1), Broadcast(imaginary, shape).Expanded(-1)});
  }

  Tensor real;
  Tensor imaginary;
};

Convert PartWise(const char* name) {
  return [=](NodeView& node) -> Atom {
    const Parts a = Parts::Of(node, 0);
    const Parts b = Parts::Of(node, 1);
    return Parts{a.real.With(name, b.real), a.imaginary.With(name, b.imaginary)}.Packed();
  };
}

Atom Times(NodeView& node) { return (Parts::Of(node, 0) * Parts::Of(node, 1)).Packed(); }

Atom Over(NodeView& node) {
  const Parts b = Parts::Of(node, 1);
  const Parts product = Parts::Of(node, 0) * Parts{b.real, -b.imaginary};
  return Parts{product.real / b.Norm(), product.imaginary / b.Norm()}.Packed();
}

Atom FromParts(NodeView& node) { return Parts{node.Input(0), node.Input(1)}.Packed(); }

Atom Polar(NodeView& node) {
  const Tensor radius = node.Input(0);
  return Parts{radius * node.Input(1).Apply("cos"), radius * node.Input(1).Apply("sin")}.Packed();
}

Atom Exponential(NodeView& node) {
  const auto [real, imaginary] = Parts::Of(node, 0);
  const Tensor radius = real.Apply("exp");
  return Parts{radius * imaginary.Apply("cos"), radius * imaginary.Apply("sin")}.Packed();
}

Atom Conjugate(NodeView& node) {
  const auto [real, imaginary] = Parts::Of(node, 0);
  return Parts{real, -imaginary}.Packed();
}

// In float64, the squares of float32 values cannot overflow.
Atom Magnitude(NodeView& node) {
  return node.Input(0, DType::kFloat64).Power(2).Sum(-1).Power(0.5);
}

Atom Angle(NodeView& node) {
  const auto [real, imaginary] = Parts::Of(node, 0);
  return imaginary.With("atan2", real);
}

Atom Recast(NodeView& node) {
  node.Ignore({"other", "copy"});
  const Parts parts = Parts::Of(node, 0);
  if (node.result().is_complex) return parts.Packed();
  return node.dtype() == DType::kBool ? parts.real.With("logical_or", parts.imaginary) : parts.real;
}

// One axis after another. The last of them is the one that a one-sided spectrum has halved.
Atom Transform(NodeView& node) {
  const bool gives_reals = !node.result().is_complex;
  const bool is_inverse = gives_reals || (node.Has("forward") && !node.Flag("forward"));
  const bool is_halved = node.Flag("onesided") || gives_reals;
  std::vector<int64_t> axes = node.Axes();
  const int64_t last = axes.empty() ? 0 : axes.back();
  if (!gives_reals) std::ranges::reverse(axes);
  Tensor x = node.IsComplex(0) ? node.Input(0) : node.Input(0).Expanded(-1);
  Expr count = 1;
  for (const int64_t axis : axes) {
    const Expr length = gives_reals && axis == last ? node.Size("last_dim_size") : x.shape()[axis];
    x = Fourier(x, static_cast<int>(axis), {is_inverse, is_halved && axis == last, length});
    count = count * length;
  }
  // A normalization of 1 divides by the root of the count, and one of 2 by the count.
  const double power = is_inverse - node.Real("normalization", 0) / 2;
  if (power != 0) x = x * TensorOf(node.builder(), count, x.dtype()).Power(power);
  return node.Shaped(x);
}

}  // namespace

Converters ComplexConverters() {
  return {
      {{"complex"}, FromParts, true},
      {{"polar"}, Polar, true},
      {{"_conj", "_conj_physical"}, Conjugate, true},
      {{"_fft_r2c", "_fft_c2c", "_fft_c2r"}, Transform, true},
      {{"complex add"}, PartWise("add")},
      {{"complex sub"}, PartWise("subtract")},
      {{"complex mul"}, Times},
      {{"complex div"}, Over},
      {{"complex exp"}, Exponential},
      {{"complex abs"}, Magnitude},
      {{"complex angle"}, Angle},
      {{"complex to", "complex _to_copy", "complex type_as", "complex prims.convert_element_type"},
       Recast},
  };
}

}  // namespace limber::compiler::torch
