// choose-layout: a product with constant weights, and a convolution, read their weights in the
// panels that the target's microkernel wants. The packing is left for fold-constants to do.

#include <algorithm>

#include "compiler/ir/graph/traverse.h"
#include "compiler/ops/common/support.h"
#include "compiler/ops/nn/convolution.h"
#include "compiler/passes/common/cleanup.h"
#include "compiler/passes/passes.h"
#include "compiler/schedule/cpu/microkernel.h"
#include "limber/value.h"

namespace limber::compiler {
namespace {

constexpr double kMostPadding = 1 << 16;

Atom Packed(Builder& builder, const Atom& weights, const vm::Target& target) {
  const Tile tile = ChooseTile(target, weights.dtype(), weights.shape().back());
  return builder.Call("packed.pack", {weights, Atom::Scalar(tile.columns)}, {}, weights.text());
}

std::optional<Atom> PackProduct(Builder& builder, const Binding& binding,
                                const vm::Target& target) {
  const Atom& x = binding.arguments[0];
  Atom weights = binding.arguments[1];
  const DType dtype = binding.variable.dtype();
  if (!IsWeight(builder, weights) || weights.rank() < 2 || weights.rank() + 2 > kMaxRank ||
      x.rank() != binding.variable.rank() || weights.dtype() != dtype || x.dtype() != dtype ||
      !IsWide(dtype)) {
    return std::nullopt;
  }
  const Exprs& shape = binding.variable.shape();
  if (!std::equal(shape.begin(), shape.end() - 1, x.shape().begin()) ||
      shape.back().AsInteger() < target.vector_bytes / ByteSize(dtype)) {
    return std::nullopt;
  }
  if (Exprs with_rows = weights.shape(); weights.rank() > 2) {
    with_rows.insert(with_rows.end() - 2, 1);
    weights = Reshape(builder, weights, with_rows);
  }
  return builder.Call("packed.matmul",
                      {x, Packed(builder, weights, target), Atom::Scalar(shape.back())}, {},
                      binding.variable.text());
}

// `x` with its last axis cut into `groups`, and the axis of those moved to `place`.
Atom WithGroupsAt(Builder& builder, const Atom& x, int64_t groups, int place) {
  Exprs shape = x.shape();
  shape.back() = FloorDivide(shape.back(), groups);
  shape.insert(shape.end() - 1, groups);
  return MoveAxis(builder, Reshape(builder, x, shape), x.rank() - 1, place);
}

// Each weight serves many places, so packing pays even if it must be done in every call. Groups
// become one more axis of the image, with one tap, and with a matrix for each place along it.
std::optional<Atom> PackConvolution(Builder& builder, const Binding& binding,
                                    const vm::Target& target) {
  std::optional<ConvolutionCall> call = AsConvolution(binding);
  if (!call || !call->has_channels_last() || !call->suits_products()) return std::nullopt;
  const bool has_groups = call->groups > 1;
  if (has_groups) call->windows.insert(call->windows.begin(), {1, 1, 1, 0, 0});
  Exprs widths = {0, 0};
  Exprs taps;
  Exprs strides;
  Exprs dilation;
  double corners = 1;  // Places in the padded copy of an image of one pixel.
  for (const Window& window : call->windows) {
    widths.insert(widths.end(), {window.before, window.after});
    taps.push_back(window.taps);
    strides.emplace_back(window.stride);
    dilation.emplace_back(window.dilation);
    corners *= static_cast<double>(window.before + 1 + window.after);
  }
  if (corners > kMostPadding) return std::nullopt;
  widths.insert(widths.end(), {0, 0});
  Atom x = Widen(builder, call->data);
  if (Exprs shape = x.shape(); !shape.back().AsInteger()) {
    shape.back() = call->inputs;  // They are checked to be equal, and the schedule needs a literal.
    x = Reshape(builder, x, shape);
  }
  Atom matrix = AsMatrix(builder, Widen(builder, call->weight), call->weight.rank() - 1);
  if (has_groups) {
    x = WithGroupsAt(builder, x, call->groups, 1);
    matrix = WithGroupsAt(builder, matrix, call->groups, 0);
    Exprs shape = matrix.shape();
    shape.insert(shape.begin() + 1, taps.size() - 1, 1);
    matrix = Reshape(builder, matrix, shape);
  }
  if (corners > 1) x = builder.Call("nn.pad", {x, Atom::Scalars(widths)});
  Atom result =
      builder.Call("packed.convolve",
                   {x, Packed(builder, matrix, target), Atom::Scalar(matrix.shape().back()),
                    Atom::Scalars(taps), Atom::Scalars(strides), Atom::Scalars(dilation)},
                   {}, binding.variable.text());
  result = Converted(builder, result, binding.variable.dtype());
  if (!has_groups) return result;
  return Reshape(builder, MoveAxis(builder, result, 1, result.rank() - 2),
                 binding.variable.shape());
}

}  // namespace

void ChooseLayout(Program& program, const vm::Target& target) {
  if (target.device() != kHost) return;  // Its tiles pass through shared memory in any layout.
  RewriteFunctions(program, [&](Builder& builder, const Binding& binding) {
    return (binding.Is("matmul") ? PackProduct : PackConvolution)(builder, binding, target);
  });
}

}  // namespace limber::compiler
