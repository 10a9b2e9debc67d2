// Packing moves elements, so it can be done to the codes and the scales before they are decoded.

#include "compiler/passes/common/packing.h"

#include <algorithm>
#include <numeric>

#include "compiler/ops/common/support.h"

namespace limber::compiler {
namespace {

Tensor Pack(const Tensor& matrix, const PanelShape& panels) {
  Builder& builder = matrix.builder();
  const Atom& atom = matrix;
  return {builder, builder.Call("packed.pack",
                                {atom, Atom::Scalar(panels.width), Atom::Scalar(panels.group)}, {},
                                atom.text())};
}

int64_t ColumnsInBlock(const Encoding& weights) {
  return weights.VariesAlong(-1) ? weights.blocks.back() : 1;
}

Tensor Values(const Encoding& weights, Quantized parts) {
  if (!weights.format.empty())
    parts.codes = parts.codes.Apply("quantized.from_bits", {Atom::String(weights.format)});
  return parts.scale || parts.zero_point ? parts.Decoded(weights.dtype) : parts.codes;
}

}  // namespace

int64_t FittedWidth(const Encoding& weights, int64_t width, int64_t lanes) {
  const int64_t columns = ColumnsInBlock(weights);
  const int64_t common = std::gcd(columns, width);
  return common < columns && common % lanes == 0 ? common : width;
}

Tensor PackedParameter(const Encoding& weights, const Tensor& values, int64_t width,
                       const EncodingFinder& finder) {
  Exprs shape = values.shape();
  shape.back() = Simplify(CeilDivide(weights.codes.size(-1), ColumnsInBlock(weights)));
  if (values.shape() != shape)
    return Pack(values.Apply("broadcast_to", {Atom::Shape(shape)}), {width});
  return Packed(finder.Find(values), {width}, finder).As(values.dtype());
}

Tensor Packed(const Encoding& weights, const PanelShape& panels, const EncodingFinder& finder) {
  const int64_t block = weights.blocks.end()[-2];
  const bool has_blocks = weights.VariesAlong(-2);
  // A block of columns is either a part of a panel, or a number of whole panels.
  const int64_t columns = ColumnsInBlock(weights);
  const int64_t in_panel = std::min(columns, panels.width);
  if ((has_blocks && block % panels.group != 0) || std::max(columns, panels.width) % in_panel != 0)
    return Pack(Values(weights, weights), panels);
  Quantized packed = {Pack(weights.codes, panels)};
  if (weights.bits != 0) {
    packed.codes = SplitBytes(JoinBytes(packed.codes, weights.bits, -2), weights.bits, -2,
                              packed.codes.size(-2));
  }
  const auto parameter = [&](const std::optional<Tensor>& values) {
    return values && values->rank() > 0
               ? PackedParameter(weights, *values, panels.width / in_panel, finder)
               : values;
  };
  packed.scale = parameter(weights.scale);
  packed.zero_point = parameter(weights.zero_point);
  packed.offset = parameter(weights.offset);
  packed.blocks.assign(weights.blocks.begin(), weights.blocks.end() - 2);
  packed.blocks.insert(
      packed.blocks.end(),
      {columns / in_panel, has_blocks ? block / panels.group : 1, in_panel * panels.group});
  return Values(weights, packed);
}

}  // namespace limber::compiler
