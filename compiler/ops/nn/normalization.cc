// The norms, composed from means. They compute 16-bit floats in float32.

#include <vector>

#include "compiler/ops/common/support.h"
#include "compiler/ops/families.h"

namespace limber::compiler {
namespace {

using Kind = Parameter::Kind;

Atom WideFloats(Builder& builder, const Atom& data) {
  RequireFloat(data);
  return Widen(builder, data);
}

Atom Weight(Builder& builder, const Atom& weight, const Atom& x, const Atom& axes) {
  RequireFloat(weight);
  return Converted(builder, Aligned(builder, weight, x, axes), x.dtype());
}

Atom MeanOf(Builder& builder, const Atom& x, const Atom& axes) {
  return builder.Call("mean", {x, axes, Atom::Bool(true)});
}

Atom MeanSquare(Builder& builder, const Atom& x, const Atom& axes) {
  return MeanOf(builder, builder.Call("square", {x}), axes);
}

// x / sqrt(power + epsilon).
Atom OverRoot(Builder& builder, const Atom& x, const Atom& power, const Atom& epsilon) {
  const Atom padded = builder.Call("add", {power, Atom::Constant(Real(x.dtype(), epsilon.real()))});
  return builder.Call("multiply", {x, builder.Call("rsqrt", {padded})});
}

Atom Standardized(Builder& builder, const Atom& x, const Atom& axes, const Atom& epsilon) {
  const Atom centred = builder.Call("subtract", {x, MeanOf(builder, x, axes)});
  return OverRoot(builder, centred, MeanSquare(builder, centred, axes), epsilon);
}

// `y` times gamma plus beta along `axes`, in the data's dtype. `arguments` start with data, gamma
// and beta.
Atom Affine(Builder& builder, Atom y, const Atoms& arguments, const Atom& axes, const Atom& center,
            const Atom& scale) {
  if (scale.boolean()) y = builder.Call("multiply", {y, Weight(builder, arguments[1], y, axes)});
  if (center.boolean()) y = builder.Call("add", {y, Weight(builder, arguments[2], y, axes)});
  return Converted(builder, y, arguments[0].dtype());
}

Atom LayerNorm(Builder& builder, const Atoms& arguments) {
  const Atom& axes = arguments[3];
  const Atom y = Standardized(builder, WideFloats(builder, arguments[0]), axes, arguments[4]);
  return Affine(builder, y, arguments, axes, arguments[5], arguments[6]);
}

Atom RmsNorm(Builder& builder, const Atoms& arguments) {
  const Atom x = WideFloats(builder, arguments[0]);
  const Atom& axes = arguments[2];
  const Atom y = OverRoot(builder, x, MeanSquare(builder, x, axes), arguments[3]);
  return Affine(builder, y, arguments, axes, Atom::Bool(false), Atom::Bool(true));
}

// The means are taken for each channel, and then over each group. So the data keeps its shape, and
// can keep its layout.
Atom GroupNorm(Builder& builder, const Atoms& arguments) {
  const Atom x = WideFloats(builder, arguments[0]);
  const int64_t groups = arguments[3].integer();
  if (groups < 1) Fail("num_groups is ", groups, ", but must be at least 1");
  const int channel = NormalizeAxis(arguments[4].integer(), x.rank());
  const Expr channels = x.shape()[channel];
  builder.Require(Equal(FloorModulo(channels, groups), 0),
                  "{0} channels do not divide into {1} groups", channels, groups);
  const Atom& axes = arguments[5];
  if (HasAxis(NormalizeAxes(axes, x.rank()), channel))
    Fail("axes must not include the channel axis, ", channel);
  const auto over_groups = [&](const Atom& means) {
    Exprs grouped = means.shape();
    grouped[channel] = builder.analyzer().Simplify(FloorDivide(channels, groups));
    if (grouped[channel].IsLiteral(1)) return means;
    grouped.insert(grouped.begin() + channel, groups);
    const Atom shared =
        MeanOf(builder, Reshape(builder, means, grouped), Atom::Scalar(channel + 1));
    return Reshape(builder, builder.Call("broadcast_to", {shared, Atom::Shape(grouped)}),
                   means.shape());
  };
  const Atom centred = builder.Call("subtract", {x, over_groups(MeanOf(builder, x, axes))});
  const Atom y =
      OverRoot(builder, centred, over_groups(MeanSquare(builder, centred, axes)), arguments[6]);
  return Affine(builder, y, arguments, Atom::Integers({channel}), arguments[7], arguments[8]);
}

// `moving`, brought toward `current` by the share `momentum`.
Atom Updated(Builder& builder, const Atom& moving, const Atom& current, double momentum) {
  const auto share = [&](const Atom& x, double factor) {
    return builder.Call("multiply", {x, Atom::Constant(Real(x.dtype(), factor))});
  };
  const Atom kept = share(Converted(builder, moving, current.dtype()), 1 - momentum);
  const Atom added = share(Reshape(builder, current, moving.shape()), momentum);
  return Converted(builder, builder.Call("add", {kept, added}), moving.dtype());
}

Atom BatchNorm(Builder& builder, const Atoms& arguments) {
  const Atom x = WideFloats(builder, arguments[0]);
  const int channel = NormalizeAxis(arguments[5].integer(), x.rank());
  const Atom axes = Atom::Integers({channel});
  std::vector<int64_t> others = AxisRange(0, x.rank()).integers();
  std::erase(others, channel);

  const bool is_training = arguments[10].boolean();
  Atom mean = Weight(builder, arguments[3], x, axes);
  Atom variance = Weight(builder, arguments[4], x, axes);
  if (is_training) mean = MeanOf(builder, x, Atom::Integers(others));
  const Atom centred = builder.Call("subtract", {x, mean});
  if (is_training) variance = MeanSquare(builder, centred, Atom::Integers(others));
  const Atom y = Affine(builder, OverRoot(builder, centred, variance, arguments[6]), arguments,
                        axes, arguments[7], arguments[8]);
  if (!is_training) return Atom::Tuple({y, arguments[3], arguments[4]});
  const double momentum = arguments[9].real();
  return Atom::Tuple({y, Updated(builder, arguments[3], mean, momentum),
                      Updated(builder, arguments[4], variance, momentum)});
}

}  // namespace

Operators NormalizationOperators() {
  const Parameter data = TensorParameter("data");
  const Parameter gamma = TensorParameter("gamma");
  const Parameter beta = TensorParameter("beta");
  const Parameter axes = {"axes", Kind::kIntegers};
  const Parameter epsilon = {"epsilon", Kind::kFloat, Atom::Float(1e-5)};
  const Parameter center = {"center", Kind::kBool, Atom::Bool(true)};
  const Parameter scale = {"scale", Kind::kBool, Atom::Bool(true)};
  return {
      {.name = "nn.layer_norm",
       .summary = "Brings the mean to 0 and the variance to 1 along axes, then scales and shifts.",
       .parameters = {data, gamma, beta, axes, epsilon, center, scale},
       .compose = LayerNorm},
      {.name = "nn.rms_norm",
       .summary = "Divides by the root mean square along axes, then scales.",
       .parameters = {data,
                      TensorParameter("weight"),
                      {"axes", Kind::kIntegers, Atom::Integers({-1})},
                      epsilon},
       .compose = RmsNorm},
      {.name = "nn.group_norm",
       .summary =
           "Normalises each group of channels along axes, then scales and shifts each channel.",
       .parameters = {data,
                      gamma,
                      beta,
                      {"num_groups", Kind::kInteger},
                      {"channel_axis", Kind::kInteger},
                      axes,
                      epsilon,
                      center,
                      scale},
       .compose = GroupNorm},
      {.name = "nn.batch_norm",
       .summary = "Normalises each channel by the batch's statistics in training, and otherwise by "
                  "the moving ones. Returns the result, and the new moving mean and variance.",
       .parameters = {data,
                      gamma,
                      beta,
                      TensorParameter("moving_mean"),
                      TensorParameter("moving_var"),
                      {"axis", Kind::kInteger},
                      epsilon,
                      center,
                      scale,
                      {"momentum", Kind::kFloat, Atom::Float(0.1)},
                      {"training", Kind::kBool, Atom::Bool(true)}},
       .compose = BatchNorm},
  };
}

}  // namespace limber::compiler
