// ONNX's products beyond MatMul: by subscripts, by expert, by a gate, and over recent samples.

#include "compiler/frontend/onnx/converters/operands.h"
#include "compiler/ops/common/support.h"

namespace limber::compiler::onnx {
namespace {

Atom Einsum(NodeView& node) {
  const std::optional<Atom> equation = node.FindAttribute("equation", Atom::Kind::kString);
  if (!equation) Fail("the attribute equation is missing");
  return node.Call("einsum", {Atom::Tuple(node.AllInputs()), *equation});
}

// A sum fuses with the gather before it, where a matrix product would copy the chosen weights.
Atom GroupedMatMul(NodeView& node) {
  const Tensor x = InputOfRank(node, 0, 2);
  const Tensor weights = InputOfRank(node, 1, 3);
  const Tensor groups = InputOfShape(node, 2, {x.size(0), InputOfRank(node, 2, 2).size(1)});
  const bool is_transposed = node.Flag("transB", false);
  const int depth_axis = is_transposed ? -1 : -2;
  node.builder().RequireEqual(x.size(1), weights.size(depth_axis),
                              "the weights must match the input's columns");
  const Tensor rows = x.Wide().Expanded(1).Expanded(is_transposed ? -2 : -1);
  Tensor result = (rows * weights.Taken(0, groups).Wide()).Sum(depth_axis);
  if (node.HasInput(3)) {
    const Tensor biases = InputOfShape(node, 3, {weights.size(0), result.size(2)});
    result = result + biases.Taken(0, groups).Wide();
  }
  return result.As(x.dtype());
}

Atom Gated(NodeView& node, const Tensor& gate) {
  return gate * InputOfShape(node, 1, gate.shape());
}

Atom GeGlu(NodeView& node) {
  const bool is_exact = ChoiceAttribute(node, "approximate", {"none", "tanh"}) == 0;
  return Gated(node, TensorInput(node, 0).Apply(is_exact ? "nn.gelu" : "nn.gelu_tanh"));
}

Atom SwiGlu(NodeView& node) {
  const Tensor x = TensorInput(node, 0);
  return Gated(node, x * (x * node.Float("alpha", 1)).Apply("sigmoid"));
}

Atom CausalConvWithState(NodeView& node) {
  Builder& builder = node.builder();
  const Tensor x = InputOfRank(node, 0, 3);
  const Expr channels = x.size(1);
  const Expr length = x.size(2);
  const Expr taps = InputOfRank(node, 1, 3).size(2);
  builder.Require(Less(0, taps), "the kernel is empty");
  const Expr dilation = node.opset() < 29 ? 1 : CountAttribute(node, "dilation", 1, 1);
  const Exprs state_shape = {x.size(0), channels, (taps - 1) * dilation};
  const Tensor past = node.HasInput(3) ? InputOfShape(node, 3, state_shape)
                                       : Zeros(builder, state_shape, x.dtype());
  const Tensor samples = Joined(2, {past, x});

  const Tensor windows =
      Positions(builder, length).Expanded(1) + Positions(builder, taps) * dilation;
  const Tensor kernel = InputOfShape(node, 1, {channels, 1, taps});
  Tensor result = (samples.Taken(2, windows).Wide() * kernel.Wide()).Sum(-1);
  if (node.HasInput(2)) result = result + InputOfShape(node, 2, {channels}).Wide().Expanded(1);
  if (ChoiceAttribute(node, "activation", {"none", "silu", "swish"}) > 0) {
    result = result.Apply("nn.silu");
  }
  return Atom::Tuple({result.As(x.dtype()), samples.Part(2, length, state_shape[2])});
}

}  // namespace

Converters ProductConverters() {
  return {
      {"Einsum", Einsum},
      {"GroupedMatMul", GroupedMatMul},
      {"GeGLU", Wide(GeGlu)},
      {"SwiGLU", Wide(SwiGlu)},
      {"CausalConvWithState", CausalConvWithState},
  };
}

}  // namespace limber::compiler::onnx
