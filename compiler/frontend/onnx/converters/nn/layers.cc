// ONNX's layers: matrix products, activations, softmax and normalisation.

#include "compiler/frontend/onnx/converters/operands.h"
#include "compiler/ops/common/broadcast.h"
#include "compiler/ops/common/support.h"
#include "compiler/ops/common/tensor.h"

namespace limber::compiler::onnx {
namespace {

// An elementwise operator whose second operand may broadcast, but may not enlarge the first.
Atom OntoFirst(NodeView& node, const char* operator_name, const Atom& first, const Atom& second) {
  RequireBroadcastsTo(node.builder(), second.shape(), first.shape());
  const Atom result = node.Call(operator_name, {first, second});
  return result.shape() == first.shape() ? result : Reshape(node.builder(), result, first.shape());
}

Atom Scaled(NodeView& node, const Atom& x, double factor) {
  return factor == 1 ? x : node.Call("multiply", {x, Number(x, factor)});
}

// From opset 29 on, the left operand may be a vector or a batch of matrices.
Atom Gemm(NodeView& node) {
  const double alpha = node.Float("alpha", 1);
  const double beta = node.Float("beta", 1);
  // Integers stay exact unless they are scaled.
  const auto scalable = [&](const Tensor& x) { return alpha == 1 && beta == 1 ? x : x.Reals(); };
  const auto operand = [&](int position, const std::string& transposed) {
    const Tensor x = StoredInput(node, position);
    if (x.rank() != 2 && (position == 1 || node.opset() < 29)) {
      Fail("input ", position, " has rank ", x.rank(), ", but must be a matrix");
    }
    return scalable(node.Flag(transposed, false) && x.rank() > 1 ? x.Swapped(-1, -2) : x);
  };
  Atom result = Scaled(node, MatrixProduct(operand(0, "transA"), operand(1, "transB")), alpha);
  if (node.HasInput(2)) {
    const Tensor bias = scalable(TensorInput(node, 2));
    // Not even a NaN in the bias counts when beta is 0.
    if (beta != 0) result = OntoFirst(node, "add", result, Scaled(node, bias, beta));
  }
  return Converted(node.builder(), result, node.Input(0).dtype());
}

// Before opset 13, the axis and all after it count as one.
Convert Softmax(const char* operator_name) {
  return [=](NodeView& node) {
    const Atom& x = node.Input(0);
    const int axis = NormalizeAxis(node.Int("axis", node.opset() < 13 ? 1 : -1), x.rank());
    if (node.opset() >= 13 || axis == x.rank() - 1) {
      return node.Call(operator_name, {x, Atom::Scalar(axis)});
    }
    const Atom rows = node.Call(operator_name, {AsMatrix(node.builder(), x, axis)});
    return Reshape(node.builder(), rows, x.shape());
  };
}

// What the two normalisations share.
struct Normalization {
  explicit Normalization(NodeView& node)
      : x(node.Input(0)),
        stash(DTypeFromCode(node.Int("stash_type", 1))),
        axes(AxisRange(NormalizeAxis(node.Int("axis", -1), x.rank()), x.rank())),
        epsilon(node.Float("epsilon", 1e-5F)) {
    RequireFloat(x);
    x = Converted(node.builder(), x, stash == DType::kFloat64 ? stash : Widened(x.dtype()));
  }

  // The reciprocal of the root mean square of `values`.
  Atom InverseSpread(NodeView& node, const Atom& values) const {
    const Atom power = node.Call("mean", {node.Call("square", {values}), axes, Atom::Bool(true)});
    return node.Call("rsqrt", {node.Call("add", {power, Number(x, epsilon)})});
  }

  // `values` times `inverse_spread` and the scale, plus the node's bias if it `shifts`.
  Atom Result(NodeView& node, const Atom& values, const Atom& inverse_spread, bool shifts) const {
    const auto input = [&](int position) { return TensorInput(node, position).As(x.dtype()); };
    Atom y = OntoFirst(node, "multiply", node.Call("multiply", {values, inverse_spread}), input(1));
    if (shifts) y = OntoFirst(node, "add", y, input(2));
    return Converted(node.builder(), y, node.Input(1).dtype());
  }

  Atom x;  // At least as precise as `stash`.
  DType stash;
  Atom axes;
  double epsilon;
};

Atom LayerNormalization(NodeView& node) {
  const Normalization norm(node);
  const Atom mean = node.Call("mean", {norm.x, norm.axes, Atom::Bool(true)});
  const Atom centred = node.Call("subtract", {norm.x, mean});
  const Atom inverse_spread = norm.InverseSpread(node, centred);
  return Atom::Tuple({norm.Result(node, centred, inverse_spread, node.HasInput(2)),
                      Converted(node.builder(), mean, norm.stash),
                      Converted(node.builder(), inverse_spread, norm.stash)});
}

Atom RmsNormalization(NodeView& node) {
  const Normalization norm(node);
  return norm.Result(node, norm.x, norm.InverseSpread(node, norm.x), /*shifts=*/false);
}

Atom Gelu(NodeView& node) {
  const std::string form = node.String("approximate", "none");
  if (form != "none" && form != "tanh") Fail("approximate is \"", form, "\", not none or tanh");
  return Direct(form == "tanh" ? "nn.gelu_tanh" : "nn.gelu", 1)(node);
}

Atom LeakyRelu(NodeView& node) {
  return node.Call("nn.leakyrelu", {node.Input(0), Atom::Float(node.Float("alpha", 0.01F))});
}

Atom WhereNegative(NodeView& node, const Atom& x, const Atom& replacement) {
  return node.Call("where", {node.Call("less", {x, Number(x, 0)}), replacement, x});
}

// As in ONNX Runtime, the slope may also enlarge the data.
Atom PRelu(NodeView& node) {
  const Atom& x = node.Input(0);
  return WhereNegative(node, x, node.Call("multiply", {x, node.Input(1)}));
}

Atom Elu(NodeView& node, double default_alpha) {
  const Atom& x = node.Input(0);
  const Atom curve = node.Call("expm1", {x});
  return WhereNegative(node, x, Scaled(node, curve, node.Float("alpha", default_alpha)));
}

Atom Selu(NodeView& node) {
  return Scaled(node, Elu(node, 1.67326319F), node.Float("gamma", 1.05070102F));
}

Atom HardSigmoid(NodeView& node, double alpha, double beta) {
  const Atom& x = node.Input(0);
  const Atom line = node.Call("ewise_fma", {x, Number(x, alpha), Number(x, beta)});
  return node.Call("clip", {line, Atom::Float(0), Atom::Float(1)});
}

Atom HardSwish(NodeView& node) {
  return node.Call("multiply", {node.Input(0), HardSigmoid(node, 1.0 / 6, 0.5)});
}

Atom Swish(NodeView& node) {
  const Atom& x = node.Input(0);
  return node.Call("multiply",
                   {x, node.Call("sigmoid", {Scaled(node, x, node.Float("alpha", 1))})});
}

Atom Celu(NodeView& node) {
  const Atom& x = node.Input(0);
  const double alpha = node.Float("alpha", 1);
  const Atom curve = Scaled(node, node.Call("expm1", {Scaled(node, x, 1 / alpha)}), alpha);
  return node.Call("add", {node.Call("nn.relu", {x}), node.Call("minimum", {curve, Number(x, 0)})});
}

Atom ThresholdedRelu(NodeView& node) {
  const Atom& x = node.Input(0);
  return node.Call("where",
                   {node.Call("greater", {x, Number(x, node.Float("alpha", 1))}), x, Number(x, 0)});
}

Atom Shrink(NodeView& node) {
  const Tensor x = TensorInput(node, 0).Reals();
  const double bias = node.Float("bias", 0);
  const double limit = node.Float("lambd", 0.5);
  return Where(x < -limit, x + bias, Where(x > limit, x - bias, 0)).As(node.Input(0).dtype());
}

Atom Softsign(NodeView& node) {
  const Atom& x = node.Input(0);
  return node.Call("divide", {x, node.Call("add", {node.Call("abs", {x}), Number(x, 1)})});
}

Atom Mish(NodeView& node) {
  const Atom& x = node.Input(0);
  return node.Call("multiply", {x, node.Call("tanh", {node.Call("nn.softplus", {x})})});
}

Atom Dropout(NodeView& node) {
  Expr is_training = Boolean(node.opset() < 7 && !node.Flag("is_test", false));
  if (node.HasInput(2)) {
    const Atom flag =
        Reshape(node.builder(), Converted(node.builder(), node.Input(2), DType::kInt64), {1});
    is_training = NotEqual(node.IntegersOf(flag)[0], 0);
  }
  node.builder().Require(Not(is_training), "training mode is not supported");
  // Outside training nothing is dropped, whatever the ratio and the seed.
  node.Ignore("ratio");
  node.Ignore("seed");
  if (node.HasInput(1)) node.Input(1);
  const Atom& x = node.Input(0);
  return Atom::Tuple(
      {x,
       node.Call("ones_like", {x, Atom::OfDType(node.opset() < 10 ? x.dtype() : DType::kBool)})});
}

}  // namespace

Converters NeuralNetworkConverters() {
  return {
      {"MatMul", Direct("matmul", 2)},
      {"Gemm", Wide(Gemm)},
      {"Softmax", Softmax("nn.softmax")},
      {"LogSoftmax", Softmax("nn.log_softmax")},
      {"LayerNormalization", LayerNormalization},
      {"RMSNormalization", RmsNormalization},
      {"Relu", Direct("nn.relu", 1)},
      {"LeakyRelu", LeakyRelu},
      {"PRelu", PRelu},
      {"Elu", Wide([](NodeView& node) { return Elu(node, 1); })},
      {"Selu", Wide(Selu)},
      {"Gelu", Gelu},
      {"Sigmoid", Direct("sigmoid", 1)},
      {"HardSigmoid", Wide([](NodeView& node) {
         return HardSigmoid(node, node.Float("alpha", 0.2F), node.Float("beta", 0.5));
       })},
      {"HardSwish", Wide(HardSwish)},
      {"Swish", Wide(Swish)},
      {"Softplus", Direct("nn.softplus", 1)},
      {"Softsign", Wide(Softsign)},
      {"Celu", Wide(Celu)},
      {"ThresholdedRelu", Wide(ThresholdedRelu)},
      {"Shrink", Wide(Shrink)},
      {"Mish", Wide(Mish)},
      {"Dropout", Dropout},
  };
}

}  // namespace limber::compiler::onnx
