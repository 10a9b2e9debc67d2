// Reductions, scans and softmax.

#include "compiler/frontend/torch/converters/converter.h"

namespace limber::compiler::torch {
namespace {

// `x` reduced along the node's axes. No list of axes, or an empty one, stands for all.
Tensor Reduced(NodeView& node, const Tensor& x, const char* reduction) {
  const std::vector<int64_t> axes = node.Axes(node.Has("dims") ? "dims" : "dim");
  return node.Shaped(x.Apply(
      reduction, {axes.empty() ? Atom() : Atom::Integers(axes), Atom::Bool(node.Flag("keepdim"))}));
}

// Bools are reduced as bytes.
Tensor Terms(NodeView& node, DType dtype) {
  const Tensor x = node.Ranked(0).As(dtype);
  return dtype == DType::kBool ? x.As(DType::kUInt8) : x;
}

Convert Reduction(const char* name) {
  return [=](NodeView& node) -> Atom { return Reduced(node, Terms(node, node.dtype()), name); };
}

Atom Total(NodeView& node) { return Reduction(node.dtype() == DType::kBool ? "max" : "sum")(node); }

Convert Quantifier(bool needs_all) {
  return [=](NodeView& node) -> Atom {
    const Tensor x = node.Ranked(0).As(DType::kBool);
    node.Ignore({"keepdim"});
    if (node.Has("dim") && node.Axes().empty()) return node.Shaped(x);
    return Reduced(node, x, needs_all ? "min" : "max");
  };
}

Tensor PositionOf(NodeView& node, const char* name) {
  const Atom axis = node.Has("dim") ? Atom::Scalar(node.Axis()) : Atom();
  return node.Shaped(
      Terms(node, node.Input(0).dtype()).Apply(name, {axis, Atom::Bool(node.Flag("keepdim"))}));
}

Convert Position(const char* name) {
  return [=](NodeView& node) -> Atom { return PositionOf(node, name); };
}

Convert Extreme(const char* value, const char* position) {
  return [=](NodeView& node) {
    return Atom::Tuple({Reduction(value)(node), PositionOf(node, position)});
  };
}

Convert Spread(bool takes_root) {
  return [=](NodeView& node) {
    const Tensor x = node.Ranked(0).Wide();
    std::vector<int64_t> axes = node.Axes(node.Has("dims") ? "dims" : "dim");
    if (axes.empty()) axes = AxisRange(0, x.rank()).integers();
    const double correction =
        node.Has("unbiased") ? node.Flag("unbiased") : node.Real("correction", 1);
    Expr count = 1;
    for (const int64_t axis : axes) count = count * x.shape()[axis];
    const Tensor mean = x.Along("mean", Atom::Integers(axes));
    const Tensor freedom = (TensorOf(node.builder(), count, x.dtype()) - correction).AtLeast(0);
    const Tensor variance = Reduced(node, (x - mean).Power(2), "sum") / freedom;
    return Atom::Tuple({takes_root ? variance.Power(0.5) : variance, node.Shaped(mean)});
  };
}

Convert AlongAxis(const char* name) {
  return [=](NodeView& node) -> Atom {
    node.Ignore({"half_to_float"});
    return node.Shaped(Terms(node, node.dtype()).Apply(name, {Atom::Scalar(node.Axis())}));
  };
}

}  // namespace

Converters ReductionConverters() {
  return {
      {{"sum", "prims.sum"}, Total},
      {{"mean"}, Reduction("mean")},
      {{"prod", "prims.prod"}, Reduction("prod")},
      {{"amax", "max.default", "prims.amax"}, Reduction("max")},
      {{"amin", "min.default", "prims.amin"}, Reduction("min")},
      {{"all"}, Quantifier(true)},
      {{"any"}, Quantifier(false)},
      {{"argmax"}, Position("argmax")},
      {{"argmin"}, Position("argmin")},
      {{"max.dim"}, Extreme("max", "argmax")},
      {{"min.dim"}, Extreme("min", "argmin")},
      {{"var", "var_mean", "prims.var"}, Spread(false)},
      {{"std", "std_mean"}, Spread(true)},
      {{"cumsum"}, AlongAxis("cumsum")},
      {{"cumprod"}, AlongAxis("cumprod")},
      {{"softmax", "_softmax"}, AlongAxis("nn.softmax")},
      {{"log_softmax", "_log_softmax"}, AlongAxis("nn.log_softmax")},
  };
}

}  // namespace limber::compiler::torch
