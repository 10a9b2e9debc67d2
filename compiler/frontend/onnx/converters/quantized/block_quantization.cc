// ONNX Runtime's operators on weights that have a scale for each block. The first code in a byte is
// the least significant.

#include <algorithm>

#include "compiler/frontend/onnx/converters/quantized/quantization.h"
#include "compiler/ops/common/support.h"

namespace limber::compiler::onnx {
namespace {

int64_t Bits(NodeView& node) {
  const int64_t bits = node.Int("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) Fail("bits is ", bits, ", but must be 2, 4 or 8");
  return bits;
}

Tensor MiddleCode(NodeView& node) {
  return TensorOf(node.builder(), 1 << (Bits(node) - 1), DType::kUInt8);
}

// The input at `position` as a matrix, whatever its shape.
Tensor AsRows(NodeView& node, int position, const char* what, int64_t rows, const Expr& length) {
  const Tensor given = TensorInput(node, position);
  node.builder().RequireEqual(Product(given.shape()), length * rows,
                              absl::StrCat("the count of ", what, " must fit K, N and block_size"));
  return given.Reshaped({rows, length});
}

Atom MatMulNBits(NodeView& node) {
  enum Position : uint8_t { kInput, kCodes, kScales, kZeroPoints, kBias = 5 };
  constexpr int64_t kInt8Level = 4;  // Lower levels permit narrow floats, and get float32.
  RequireDefault(node, "weight_prepacked", 0);
  const int64_t bits = Bits(node);
  const int64_t depth = CountAttribute(node, "K");
  const int64_t columns = CountAttribute(node, "N");
  const int64_t size = CountAttribute(node, "block_size", 8);
  if (size % 8 != 0) Fail("block_size is ", size, ", but must be a multiple of 8");
  const Expr blocks = CeilDivide(depth, size);
  RequireFloat(node.Input(kInput));
  RequireFloat(node.Input(kScales));
  BytesInput(node, kCodes);

  Quantized weights = {
      SplitBytes(AsRows(node, kCodes, "bytes", columns, blocks * (size * bits / 8)), bits, 1,
                 blocks * size),
      AsRows(node, kScales, "scales", columns, blocks),
      MiddleCode(node),
      {1, size}};
  if (node.HasInput(kZeroPoints)) {
    const bool are_codes = node.Input(kZeroPoints).dtype() == DType::kUInt8;
    const Tensor given = AsRows(node, kZeroPoints, "zero points", columns,
                                are_codes ? CeilDivide(blocks * bits, 8) : blocks);
    weights.zero_point = are_codes ? SplitBytes(given, bits, 1, blocks) : given;
  }
  const DType dtype = node.Input(kInput).dtype();
  Tensor x = TensorInput(node, kInput).Wide();
  node.builder().RequireEqual(x.size(-1), depth, "the input's last size must be K");
  x = x.Regrouped(1, {depth}).Resized(-1, blocks * size);
  if (node.Int("accuracy_level", 0) == kInt8Level && x.dtype() == DType::kFloat32 &&
      !IsFloat(weights.zero_point->dtype())) {
    x = ToBlocksOfBytes(x, size).Decoded(x.dtype());
  }
  const Tensor product = MatrixProduct(x, weights.Decoded(x.dtype()).Swapped(0, 1));
  return (node.HasInput(kBias) ? product + InputOfShape(node, kBias, {columns}).Wide() : product)
      .As(dtype);
}

// The whole table is decoded only in name: fusion decodes just the rows that are chosen.
Atom GatherBlockQuantized(NodeView& node) {
  enum Position : uint8_t { kData, kIndices, kScales, kZeroPoints };
  Quantized table = {TensorInput(node, kData), TensorInput(node, kScales)};
  RequireFloat(*table.scale);
  const int rank = table.codes.rank();
  const int axis = NormalizeAxis(node.Int("quantize_axis", 1), rank);
  const int64_t bits = Bits(node);
  if (node.HasInput(kZeroPoints)) table.zero_point = TensorInput(node, kZeroPoints);
  if (node.narrow().TypeOf(table.codes) == nullptr) {
    table.codes = SplitBytes(BytesInput(node, kData), bits, -1, table.codes.size(-1) * (8 / bits));
    table.zero_point = table.zero_point ? SplitBytes(BytesInput(node, kZeroPoints), bits, -1,
                                                     table.scale->size(-1))
                                        : MiddleCode(node);
  }
  const int64_t size = CountAttribute(node, "block_size", 0, 128);
  table.blocks = BlocksAlong(
      axis,
      size > 0 ? size : std::max<int64_t>(RequireLiteral(table.codes.size(axis), "a size"), 1),
      rank);
  // The scales of small floats may be shared along the other axes.
  if (!IsFloat(table.codes.dtype()))
    RequireOneForEachBlock(*table.scale, kScales, table.codes, table.blocks);
  if (node.HasInput(kZeroPoints))
    RequireOneForEachBlock(*table.zero_point, kZeroPoints, table.codes, table.blocks);
  return table.Decoded(table.scale->dtype())
      .Apply("take",
             {node.Input(kIndices), Atom::Scalar(NormalizeAxis(node.Int("gather_axis", 0), rank)),
              Atom::String("from_end")});
}

}  // namespace

Converters BlockQuantizationConverters() {
  return {{"com.microsoft.MatMulNBits", MatMulNBits},
          {"com.microsoft.GatherBlockQuantized", GatherBlockQuantized}};
}

}  // namespace limber::compiler::onnx
