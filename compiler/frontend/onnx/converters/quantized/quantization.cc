// ONNX's linear quantisation, and its products of quantised tensors.

#include "compiler/frontend/onnx/converters/image/convolution.h"
#include "compiler/frontend/onnx/converters/operands.h"
#include "compiler/ir/arith/printer.h"
#include "compiler/ops/common/broadcast.h"
#include "compiler/ops/common/support.h"

namespace limber::compiler::onnx {
namespace {

bool IsSingle(const Tensor& values) { return Product(values.shape()).IsLiteral(1); }

Tensor AlongAxis(const Tensor& values, const Tensor& x, int64_t axis) {
  return {x.builder(), PerChannel(x.builder(), values, x, Atom::Scalar(axis))};
}

// A scale or a zero point, laid out against the first input. It has one value in all, one for each
// position along an axis, or one for each block of them.
Tensor Spread(NodeView& node, int position) {
  const Tensor x = TensorInput(node, 0);
  const Tensor values = TensorInput(node, position);
  const int64_t given_axis = node.Int("axis", 1);
  const int64_t block = CountAttribute(node, "block_size", 0, 0);
  if (block == 0 || IsSingle(values)) return AlongAxis(values, x, given_axis);
  if (values.rank() != x.rank()) {
    Fail("blocks of ", ToString(x.shape()), " cannot have the shape ", ToString(values.shape()));
  }
  const int axis = NormalizeAxis(given_axis, x.rank());
  for (int i = 0; i < x.rank(); ++i) {
    node.builder().RequireEqual(values.shape()[i], CeilDivide(x.shape()[i], i == axis ? block : 1),
                                absl::StrCat("input ", position, " needs a value for each block"));
  }
  const Tensor blocks = Positions(node.builder(), x.shape()[axis]) / block;
  return values.Taken(axis, blocks);
}

DType DTypeAttribute(NodeView& node, const std::string& name, DType fallback) {
  const int64_t code = node.Int(name, 0);
  return code == 0 ? fallback : DTypeFromCode(code);
}

void RequireQuantized(DType dtype) {
  if (IsInteger(dtype)) return;
  Fail("quantised values must be integers, but are ", std::string(Name(dtype)));
}

// The nearest whole number of `steps` from the zero point, in its dtype. The conversion saturates.
Tensor Quantized(const Tensor& steps, const Tensor& zero_point) {
  RequireQuantized(zero_point.dtype());
  const Tensor whole = steps.Wide().Apply("round");
  return (whole + zero_point.As(whole.dtype())).As(zero_point.dtype());
}

Atom QuantizeLinear(NodeView& node) {
  node.Ignore("saturate");  // It concerns only 8-bit floats.
  const Tensor scale = Spread(node, 1);
  const DType dtype = DTypeAttribute(node, "output_dtype",
                                     node.HasInput(2) ? node.Input(2).dtype() : DType::kUInt8);
  const Tensor zero_point = node.HasInput(2) ? Spread(node, 2) : TensorOf(node.builder(), 0, dtype);
  if (zero_point.dtype() != dtype) Fail("output_dtype must be the dtype of the zero point");
  // Only opset 23 began to say in which precision to divide.
  DType precision = node.opset() < 23 ? Widened(scale.dtype()) : scale.dtype();
  precision = DTypeAttribute(node, "precision", precision);
  if (!IsFloat(precision)) precision = DType::kFloat64;
  return Quantized(TensorInput(node, 0).As(precision) / scale.As(precision), zero_point);
}

Atom DequantizeLinear(NodeView& node) {
  RequireQuantized(node.Input(0).dtype());
  RequireFloat(node.Input(1));
  const Tensor scale = Spread(node, 1).Wide();
  Tensor steps = TensorInput(node, 0).As(DType::kInt32);
  if (node.HasInput(2)) steps = steps - Spread(node, 2).As(DType::kInt32);
  return (steps.As(scale.dtype()) * scale)
      .As(DTypeAttribute(node, "output_dtype", node.Input(1).dtype()));
}

Atom DynamicQuantizeLinear(NodeView& node) {
  const Tensor x = TensorInput(node, 0);
  RequireFloat(x);
  const Tensor lowest = x.Apply("min").AtMost(0);
  const Tensor range = x.Apply("max").AtLeast(0) - lowest;
  const Tensor scale = (range / 255).Except(range.Equals(0), 1);
  const Tensor zero_point = (-lowest / scale).Apply("round").As(DType::kUInt8);
  return Atom::Tuple({Quantized(x / scale, zero_point), scale, zero_point});
}

// Lays out the scale or the zero point of a product's operand against `x`, which is that operand or
// the product.
using Align = std::function<Tensor(const Tensor& values, const Tensor& x)>;

Align OnAxis(int axis) {
  return [=](const Tensor& values, const Tensor& x) { return AlongAxis(values, x, axis); };
}

Tensor Whole(const Tensor& values, const Tensor&) { return values.Reshaped({}); }

Tensor PerColumn(const Tensor& values, const Tensor& x) {
  if (IsSingle(values)) return Whole(values, x);
  RequireBroadcastsTo(x.builder(), values.shape(), x.shape());
  return values;
}

Tensor PerRow(const Tensor& values, const Tensor& x) {
  return PerColumn(values.rank() == 1 ? values.Expanded(1) : values, x);
}

// An operand, as int32 steps from its zero point.
Tensor Steps(NodeView& node, int position, int zero_point, const Align& align) {
  RequireQuantized(node.Input(position).dtype());
  const Tensor x = TensorInput(node, position).As(DType::kInt32);
  if (!node.HasInput(zero_point)) return x;
  RequireSameDType(node.Input(position), node.Input(zero_point));
  return x - align(TensorInput(node, zero_point), x).As(DType::kInt32);
}

Atom MatMulInteger(NodeView& node) {
  return Steps(node, 0, 2, PerRow).Apply("matmul", {Steps(node, 1, 3, PerColumn)});
}

Atom ConvInteger(NodeView& node) {
  return Convolve(node, Steps(node, 0, 2, Whole), Steps(node, 1, 3, OnAxis(0)));
}

// The int32 `product` of a QLinear operator, in the steps of its result.
Atom Requantized(NodeView& node, const Tensor& product, const Align& left, const Align& right) {
  const auto scale = [&](int position, const Align& align) {
    RequireFloat(node.Input(position));
    return align(TensorInput(node, position), product).As(DType::kFloat32);
  };
  const Tensor factor = scale(1, left) * scale(4, right) / scale(6, Whole);
  return Quantized(product.As(DType::kFloat32) * factor, TensorInput(node, 7).Reshaped({}));
}

Atom QLinearMatMul(NodeView& node) {
  const Tensor left = Steps(node, 0, 2, PerRow);
  const Tensor right = Steps(node, 3, 5, PerColumn);
  const Tensor product = left.Apply("matmul", {right});
  // A product with a vector lacks the rows or the columns that scales could be laid along.
  if (left.rank() == 1 || right.rank() == 1) return Requantized(node, product, Whole, Whole);
  return Requantized(node, product, PerRow, PerColumn);
}

Atom QLinearConv(NodeView& node) {
  const Tensor product = Convolve(node, Steps(node, 0, 2, Whole), Steps(node, 3, 5, OnAxis(0)));
  return Requantized(node, WithBias(node, product, 8), Whole, OnAxis(1));
}

}  // namespace

Converters QuantizationConverters() {
  return {
      {"QuantizeLinear", QuantizeLinear},
      {"DequantizeLinear", DequantizeLinear},
      {"DynamicQuantizeLinear", DynamicQuantizeLinear},
      {"MatMulInteger", MatMulInteger},
      {"ConvInteger", ConvInteger},
      {"QLinearMatMul", QLinearMatMul},
      {"QLinearConv", QLinearConv},
  };
}

}  // namespace limber::compiler::onnx
