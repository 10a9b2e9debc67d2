// ONNX Runtime's quantised operators. Each is a float operator between a decoding and an encoding,
// and integer-products finds the codes again.

#include <string>

#include "compiler/frontend/onnx/converters/quantized/quantization.h"
#include "compiler/ops/common/support.h"

namespace limber::compiler::onnx {
namespace {

constexpr DType kFloat = DType::kFloat32;
constexpr int64_t kOpset = 13;  // Whose attributes these operators have.

// The input at `position`, which its scale and its zero point follow.
Tensor Dequantized(NodeView& node, int position, const Align& align = Whole) {
  return QuantizedInput(node, position, position + 1, position + 2, align).Decoded(kFloat);
}

// `y` as codes, by the scale at `position` and the zero point after it. Without that, they have the
// dtype `fallback`.
Tensor Requantized(NodeView& node, const Atom& y, int position, DType fallback) {
  const Tensor values(node.builder(), y.Is(Atom::Kind::kTuple) ? y.fields()[0] : y);
  RequireFloat(node.Input(position));
  const Tensor zero_point = node.HasInput(position + 1)
                                ? Whole(TensorInput(node, position + 1), values)
                                : TensorOf(node.builder(), 0, fallback);
  return NearestCodes(values / Whole(TensorInput(node, position), values).As(kFloat), zero_point);
}

// The operator of that type, on `count` quantised inputs.
Convert Linear(std::string type, int count) {
  return [=](NodeView& node) -> Atom {
    Atoms inputs;
    for (int i = 0; i < count; ++i) inputs.push_back(Dequantized(node, 3 * i));
    return Requantized(node, node.ConvertAs(type, inputs, kOpset), 3 * count,
                       node.Input(0).dtype());
  };
}

// The same for an operator on one image, which may have its channels last.
Convert OnImage(std::string type) {
  return [=](NodeView& node) -> Atom {
    Builder& builder = node.builder();
    const Tensor x = Dequantized(node, 0);
    if (x.rank() < 3) Fail("an image needs a batch axis, channels and a spatial axis");
    const int channels = node.Flag("channels_last", false) ? x.rank() - 1 : 1;
    const Atom y = node.ConvertAs(type, {MoveAxis(builder, x, channels, 1)}, kOpset);
    return MoveAxis(builder, Requantized(node, y, 3, node.Input(0).dtype()), 1, channels);
  };
}

Atom QLinearSoftmax(NodeView& node) {
  const Tensor x = Dequantized(node, 0);
  const int axis = NormalizeAxis(node.Int("axis", -1), x.rank());
  const Tensor rows =
      node.Int("opset") < 13 ? Tensor(node.builder(), AsMatrix(node.builder(), x, axis)) : x;
  const Tensor y = rows.Apply("nn.softmax", {Atom::Scalar(node.Int("opset") < 13 ? 1 : axis)});
  return Requantized(node, y.Reshaped(x.shape()), 3, node.Input(0).dtype());
}

Atom QLinearWhere(NodeView& node) {
  const Tensor y = Where(TensorInput(node, 0), Dequantized(node, 1), Dequantized(node, 4));
  return Requantized(node, y, 7, node.Input(1).dtype());
}

Atom QLinearConcat(NodeView& node) {
  Atoms parts = {Dequantized(node, 2)};
  for (int position = 5; position < node.input_count(); position += 3)
    parts.push_back(Dequantized(node, position));
  return Requantized(node, node.ConvertAs("Concat", parts, kOpset), 0, node.Input(2).dtype());
}

// Its bias is in the steps of the integer product.
Atom QGemm(NodeView& node) {
  constexpr int kBias = 6;
  const Tensor right = Dequantized(node, 3, OnAxis(node.Flag("transB", false) ? 0 : 1));
  Tensor y(node.builder(), node.ConvertAs("Gemm", {Dequantized(node, 0), right}, kOpset));
  if (node.HasInput(kBias)) {
    const Tensor step = Whole(TensorInput(node, 1), y) * PerColumn(TensorInput(node, 4), y) *
                        node.Float("alpha", 1);
    y = y + PerColumn(TensorInput(node, kBias), y).As(kFloat) * step;
  }
  return node.HasInput(kBias + 1) ? Requantized(node, y, kBias + 1, node.Input(0).dtype()) : y;
}

Tensor Affine(NodeView& node, const Quantized& x, const Quantized& weights, int bias) {
  const Tensor product = MatrixProduct(x.Decoded(kFloat), weights.Decoded(kFloat));
  return node.HasInput(bias) ? product + InputOfShape(node, bias, {product.size(-1)}).As(kFloat)
                             : product;
}

Atom MatMulIntegerToFloat(NodeView& node) {
  return Affine(node, QuantizedInput(node, 0, 2, 4, PerRow),
                QuantizedInput(node, 1, 3, 5, PerColumn), 6)
      .As(node.Input(2).dtype());
}

Atom DynamicQuantizeMatMul(NodeView& node) {
  RequireFloat(node.Input(0));
  const Tensor x = TensorInput(node, 0);
  return Affine(node, ToUnsignedBytes(x.Wide(), Atom()), QuantizedInput(node, 1, 2, 3, PerColumn),
                4)
      .As(x.dtype());
}

Atom QAttention(NodeView& node) {
  enum Position : uint8_t {
    kInput,
    kWeights,
    kBias,
    kInputScale,
    kScale,
    kMask,
    kInputZero,
    kZero,
    kPast
  };
  const DType dtype = node.Input(kBias).dtype();
  const auto optional = [&](int position) {
    return node.HasInput(position) ? node.Input(position) : Atom();
  };
  return node.ConvertAs(
      "com.microsoft.Attention",
      {QuantizedInput(node, kInput, kInputScale, kInputZero, Whole).Decoded(dtype),
       QuantizedInput(node, kWeights, kScale, kZero, PerColumn).Decoded(dtype), node.Input(kBias),
       optional(kMask), optional(kPast)});
}

}  // namespace

Converters QuantizedLayerConverters() {
  return {
      {"com.microsoft.QLinearAdd", Linear("Add", 2)},
      {"com.microsoft.QLinearMul", Linear("Mul", 2)},
      {"com.microsoft.QLinearSigmoid", Linear("Sigmoid", 1)},
      {"com.microsoft.QLinearLeakyRelu", Linear("LeakyRelu", 1)},
      {"com.microsoft.QLinearReduceMean", Linear("ReduceMean", 1)},
      {"com.microsoft.QLinearAveragePool", OnImage("AveragePool")},
      {"com.microsoft.QLinearGlobalAveragePool", OnImage("GlobalAveragePool")},
      {"com.microsoft.QLinearSoftmax", QLinearSoftmax},
      {"com.microsoft.QLinearWhere", QLinearWhere},
      {"com.microsoft.QLinearConcat", QLinearConcat},
      {"com.microsoft.QGemm", QGemm},
      {"com.microsoft.MatMulIntegerToFloat", MatMulIntegerToFloat},
      {"com.microsoft.DynamicQuantizeMatMul", DynamicQuantizeMatMul},
      {"com.microsoft.QAttention", QAttention},
  };
}

}  // namespace limber::compiler::onnx
