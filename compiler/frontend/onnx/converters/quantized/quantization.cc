// ONNX's linear quantisation, and its products of quantised tensors.

#include "compiler/frontend/onnx/converters/quantized/quantization.h"

#include <optional>
#include <string>
#include <vector>

#include "compiler/frontend/onnx/converters/image/convolution.h"
#include "compiler/ir/arith/printer.h"
#include "compiler/ops/common/broadcast.h"
#include "compiler/ops/common/support.h"

namespace limber::compiler::onnx {
namespace {

bool IsSingle(const Tensor& values) { return Product(values.shape()).IsLiteral(1); }

// The first input of QuantizeLinear or DequantizeLinear, with its scale and zero point. Each has
// one value in all, one for each position along an axis, or one for each block of them.
Quantized WithParameters(NodeView& node) {
  const Tensor x = TensorInput(node, 0);
  const int64_t axis = node.Int("axis", 1);
  const int64_t block = CountAttribute(node, "block_size", 0, 0);
  Quantized given = {x};
  if (block > 0 && !IsSingle(TensorInput(node, 1)))
    given.blocks = BlocksAlong(NormalizeAxis(axis, x.rank()), block, x.rank());
  const auto read = [&](int position) {
    const Tensor values = TensorInput(node, position);
    if (given.blocks.empty() || IsSingle(values)) return OnAxis(axis)(values, x);
    RequireOneForEachBlock(values, position, x, given.blocks);
    return values;
  };
  given.scale = read(1);
  if (node.HasInput(2)) given.zero_point = read(2);
  return given;
}

DType DTypeAttribute(NodeView& node, const std::string& name, DType fallback) {
  const int64_t code = node.Int(name, 0);
  const NarrowType* narrow = FindNarrowType(code);
  return code == 0 ? fallback : narrow != nullptr ? narrow->dtype : DTypeFromCode(code);
}

void RequireIntegers(DType dtype) {
  if (!IsInteger(dtype))
    Fail("quantised values must be integers, but are ", std::string(Name(dtype)));
}

Atom QuantizeLinear(NodeView& node) {
  const bool saturates = node.Flag("saturate", true);
  const Quantized given = WithParameters(node);
  const auto spread = [&](Tensor values) {
    for (int axis = 0; axis < std::ssize(given.blocks) && values.rank() > 0; ++axis) {
      if (given.blocks[axis] > 1)
        values = values.Taken(
            axis, Positions(node.builder(), given.codes.size(axis)) / Expr(given.blocks[axis]));
    }
    return values;
  };
  const DType dtype = DTypeAttribute(node, "output_dtype",
                                     node.HasInput(2) ? node.Input(2).dtype() : DType::kUInt8);
  const NarrowType* narrow = node.HasInput(2) ? node.narrow().TypeOf(node.Input(2))
                                              : FindNarrowType(node.Int("output_dtype", 0));
  const Tensor zero_point =
      given.zero_point ? spread(*given.zero_point) : TensorOf(node.builder(), 0, dtype);
  if (zero_point.dtype() != dtype) Fail("output_dtype must be the dtype of the zero point");
  // Only opset 23 began to say in which precision to divide.
  DType precision = node.opset() < 23 ? Widened(given.scale->dtype()) : given.scale->dtype();
  precision = DTypeAttribute(node, "precision", precision);
  if (!IsFloat(precision)) precision = DType::kFloat64;
  const Tensor steps = given.codes.As(precision) / spread(*given.scale).As(precision);
  if (narrow != nullptr && IsFloat(dtype)) {
    return node.narrow().Converted(given.zero_point ? steps.As(dtype) + zero_point : steps, *narrow,
                                   saturates);
  }
  RequireIntegers(dtype);
  const Tensor codes = NearestCodes(steps, zero_point);
  if (narrow == nullptr) return codes;
  const double lowest = IsSigned(dtype) ? -(1 << (narrow->bits - 1)) : 0;
  return node.narrow().Converted(codes.AtLeast(lowest).AtMost(lowest + (1 << narrow->bits) - 1),
                                 *narrow, true);
}

Atom DequantizeLinear(NodeView& node) {
  if (node.narrow().TypeOf(node.Input(0)) == nullptr) RequireIntegers(node.Input(0).dtype());
  RequireFloat(node.Input(1));
  return WithParameters(node).Decoded(DTypeAttribute(node, "output_dtype", node.Input(1).dtype()));
}

Atom DynamicQuantizeLinear(NodeView& node) {
  RequireFloat(node.Input(0));
  const Quantized x = ToUnsignedBytes(TensorInput(node, 0), Atom());
  return Atom::Tuple({x.codes, *x.scale, *x.zero_point});
}

Quantized WithZeroPoint(NodeView& node, int position, int zero_point, const Align& align) {
  Quantized given = {TensorInput(node, position)};
  if (node.narrow().TypeOf(given.codes) == nullptr) RequireIntegers(given.codes.dtype());
  if (!node.HasInput(zero_point)) return given;
  RequireSameDType(given.codes, node.Input(zero_point));
  given.zero_point = align(TensorInput(node, zero_point), given.codes);
  return given;
}

// An operand, as steps from its zero point: in int32, or for small floats in float32.
Tensor Steps(NodeView& node, int position, int zero_point, const Align& align) {
  const Quantized given = WithZeroPoint(node, position, zero_point, align);
  return given.Decoded(IsFloat(given.codes.dtype()) ? DType::kFloat32 : DType::kInt32);
}

Atom MatMulInteger(NodeView& node) {
  return Steps(node, 0, 2, PerRow).Apply("matmul", {Steps(node, 1, 3, PerColumn)});
}

Atom ConvInteger(NodeView& node) {
  return Convolve(node, Steps(node, 0, 2, Whole), Steps(node, 1, 3, OnAxis(0)));
}

// The `product` of a QLinear operator's steps, in the steps of its result.
Atom Requantized(NodeView& node, const Tensor& product, const Align& left, const Align& right) {
  const auto scale = [&](int position, const Align& align) {
    RequireFloat(node.Input(position));
    return align(TensorInput(node, position), product).As(DType::kFloat32);
  };
  const Tensor steps =
      product.As(DType::kFloat32) * (scale(1, left) * scale(4, right) / scale(6, Whole));
  const Tensor zero_point = TensorInput(node, 7).Reshaped({});
  if (const NarrowType* narrow = node.narrow().TypeOf(node.Input(7));
      narrow != nullptr && IsFloat(narrow->dtype)) {
    return node.narrow().Converted(steps + zero_point, *narrow, true);
  }
  RequireIntegers(zero_point.dtype());
  return NearestCodes(steps, zero_point);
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
  Builder& builder = node.builder();
  const Tensor x = Steps(node, 0, 2, Whole);
  // Only ONNX Runtime's own QLinearConv has this attribute.
  const int channels = node.Flag("channels_last", false) && x.rank() > 2 ? x.rank() - 1 : 1;
  const Tensor product =
      Convolve(node, {builder, MoveAxis(builder, x, channels, 1)}, Steps(node, 3, 5, OnAxis(0)));
  return MoveAxis(builder, Requantized(node, WithBias(node, product, 8), Whole, OnAxis(1)), 1,
                  channels);
}

}  // namespace

Align OnAxis(int64_t axis) {
  return [=](const Tensor& values, const Tensor& x) {
    return Tensor(x.builder(), PerChannel(x.builder(), values, x, Atom::Scalar(axis)));
  };
}

Tensor Whole(const Tensor& values, const Tensor& /*x*/) {
  const Expr count = Product(values.shape());
  values.builder().Require(Equal(count, 1),
                           "a scale or a zero point has {0} values, but must have one", count);
  return values.Reshaped({});
}

Tensor PerColumn(const Tensor& values, const Tensor& x) {
  if (IsSingle(values)) return Whole(values, x);
  RequireBroadcastsTo(x.builder(), values.shape(), x.shape());
  return values;
}

Tensor PerRow(const Tensor& values, const Tensor& x) {
  return PerColumn(values.rank() == 1 ? values.Expanded(1) : values, x);
}

Quantized QuantizedInput(NodeView& node, int codes, int scale, int zero_point, const Align& align) {
  Quantized given = WithZeroPoint(node, codes, zero_point, align);
  RequireFloat(node.Input(scale));
  given.scale = align(TensorInput(node, scale), given.codes);
  return given;
}

void RequireOneForEachBlock(const Tensor& values, int position, const Tensor& x,
                            const std::vector<int64_t>& blocks) {
  if (values.rank() != x.rank())
    Fail("blocks of ", ToString(x.shape()), " cannot have the shape ", ToString(values.shape()));
  for (int axis = 0; axis < x.rank(); ++axis) {
    x.builder().RequireEqual(values.size(axis), CeilDivide(x.size(axis), blocks[axis]),
                             absl::StrCat("input ", position, " needs a value for each block"));
  }
}

Converters QuantizationConverters() {
  return {
      {"QuantizeLinear", QuantizeLinear},
      {"DequantizeLinear", DequantizeLinear},
      {"com.microsoft.QuantizeLinear", QuantizeLinear},
      {"com.microsoft.DequantizeLinear", DequantizeLinear},
      {"DynamicQuantizeLinear", DynamicQuantizeLinear},
      {"MatMulInteger", MatMulInteger},
      {"ConvInteger", ConvInteger},
      {"QLinearMatMul", QLinearMatMul},
      {"QLinearConv", QLinearConv},
      {"com.microsoft.QLinearConv", QLinearConv},
  };
}

}  // namespace limber::compiler::onnx
