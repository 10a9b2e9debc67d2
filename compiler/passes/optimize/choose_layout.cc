// choose-layout: a product with constant weights, and a convolution, read their weights in the
// panels that the target's microkernel wants. The packing is left for fold-constants to do.

#include <algorithm>

#include "compiler/ir/graph/traverse.h"
#include "compiler/ops/common/support.h"
#include "compiler/ops/nn/convolution.h"
#include "compiler/passes/common/cleanup.h"
#include "compiler/passes/common/packing.h"
#include "compiler/passes/passes.h"
#include "compiler/schedule/cpu/tile.h"
#include "limber/value.h"

namespace limber::compiler {
namespace {

constexpr double kMostPadding = 1 << 16;
constexpr int kSharedVectorBytes = 32;

// A product's data in the dtype that the microkernel reads, and the panels that go with it.
struct Operands {
  Operands(const Tensor& given, const Encoding& weights, DType result, const Expr& columns,
           const vm::Target& target)
      : panels{FittedWidth(weights, ChooseTile(target, Widened(result), columns).columns,
                           target.vector_bytes / ByteSize(Widened(result))),
               weights.scale || weights.zero_point
                   ? 1
                   : ChooseGroup(target, given.dtype(), weights.codes.dtype())},
        data(panels.group > 1 ? given : given.As(Widened(result))) {}

  // `x` with zeros added along `axis`, to make whole groups of a size that is known to be `size`.
  Tensor InGroups(const Tensor& x, int axis, const Expr& size) const {
    const Expr missing = Simplify(FloorModulo(-size, panels.group));
    return x.Resized(axis, x.size(axis) + missing);
  }

  PanelShape panels;
  Tensor data;
};

// Whether to use a crossed product. Its sums of data and weights must fit int16, and there must be
// enough of both to repay its corrections.
bool CrossingPays(const Tensor& x, const Tensor& weights, const EncodingFinder& finder,
                  const vm::Target& target) {
  constexpr int64_t kLeastDepth = 64;
  constexpr int64_t kLeastUses = 64;  // Of each element of the data.
  const int64_t depth = x.size(-1).AsInteger().value_or(0);
  if (!PrefersCrossing(target) || x.dtype() != DType::kInt16 || ByteSize(weights.dtype()) > 1 ||
      depth < kLeastDepth || depth % 4 != 0 ||
      Product(weights.shape()).AsInteger() < kLeastUses * depth) {
    return false;
  }
  const Encoding data = finder.Find(x);
  return data.HasIntegerBytes() && (!data.zero_point || ByteSize(data.zero_point->dtype()) == 1);
}

// The products of the two halves of `axis`, in int32.
Tensor Halves(const Tensor& x, int axis) {
  const Expr half = FloorDivide(x.size(axis), 2);
  return x.Part(axis, 0, half).As(DType::kInt32) * x.Part(axis, half, half).As(DType::kInt32);
}

std::optional<Atom> PackProduct(Builder& builder, const Binding& binding,
                                const EncodingFinder& finder, const vm::Target& target) {
  const Tensor x(builder, binding.arguments[0]);
  Tensor weights(builder, binding.arguments[1]);
  const DType dtype = binding.variable.dtype();
  const bool is_uniform = weights.dtype() == x.dtype() && Widened(x.dtype()) == Widened(dtype) &&
                          IsWide(Widened(dtype));
  if (!IsWeight(builder, weights) || weights.rank() < 2 || weights.rank() + 2 > kMaxRank ||
      x.rank() != binding.variable.rank() || !(is_uniform || IsNarrowProduct(x, weights, dtype))) {
    return std::nullopt;
  }
  const Exprs& shape = binding.variable.shape();
  // Targets that share their weights must agree on what is too narrow to pack.
  const int vector_bytes = target.shares_panels ? kSharedVectorBytes : target.vector_bytes;
  if (!std::equal(shape.begin(), shape.end() - 1, x.shape().begin()) ||
      shape.back().AsInteger() < vector_bytes / ByteSize(Widened(dtype))) {
    return std::nullopt;
  }
  const Expr depth = weights.size(-2);
  if (weights.rank() > 2) weights = weights.Regrouped(2, {1, depth, shape.back()});
  const Encoding encoding = finder.Find(weights);
  const Operands operands(x, encoding, dtype, shape.back(), target);
  const Atoms arguments = {operands.InGroups(operands.data, -1, depth),
                           Packed(encoding, operands.panels, finder), Atom::Scalar(shape.back()),
                           Atom::Scalar(operands.panels.group)};
  const bool is_crossed =
      operands.panels.group == 2 && weights.rank() == 2 && CrossingPays(x, weights, finder, target);
  const Tensor product(builder, builder.Call(is_crossed ? "packed.crossed_matmul" : "packed.matmul",
                                             arguments, {}, binding.variable.text()));
  return is_crossed ? product - Halves(x, -1).Along("sum", -1) - Halves(weights, 0).Sum(0)
                    : product.As(dtype);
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
                                    const EncodingFinder& finder, const vm::Target& target) {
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
  const Tensor weight(builder, call->weight);
  const Operands operands({builder, call->data}, finder.Find(weight), call->dtype,
                          call->outputs / call->groups, target);
  Atom x = operands.data;
  if (Exprs shape = x.shape(); !shape.back().AsInteger()) {
    shape.back() = call->inputs;  // They are checked to be equal, and the schedule needs a literal.
    x = Reshape(builder, x, shape);
  }
  Atom matrix =
      AsMatrix(builder, operands.InGroups(weight, -2, weight.size(-2)), weight.rank() - 1);
  if (has_groups) {
    x = WithGroupsAt(builder, x, call->groups, 1);
    matrix = WithGroupsAt(builder, matrix, call->groups, 0);
    Exprs shape = matrix.shape();
    shape.insert(shape.begin() + 1, taps.size() - 1, 1);
    matrix = Reshape(builder, matrix, shape);
  }
  x = operands.InGroups({builder, x}, -1, weight.size(-2));
  if (corners > 1) x = builder.Call("nn.pad", {x, Atom::Scalars(widths)});
  const auto convolve = [&](const char* name, const Atom& image, const Atom& packed,
                            const Expr& columns, int64_t group) {
    return Tensor(builder, builder.Call(name,
                                        {image, packed, Atom::Scalar(columns), Atom::Scalars(taps),
                                         Atom::Scalars(strides), Atom::Scalars(dilation),
                                         Atom::Scalar(group)},
                                        {}, binding.variable.text()));
  };
  const bool is_crossed = operands.panels.group == 2 && !has_groups &&
                          CrossingPays({builder, call->data}, weight, finder, target);
  Atom result = convolve(is_crossed ? "packed.crossed_convolve" : "packed.convolve", x,
                         Packed(finder.Find({builder, matrix}), operands.panels, finder),
                         matrix.shape().back(), operands.panels.group);
  if (is_crossed) {
    const Tensor ones = Zeros(builder, {1, Product(taps), 1}, DType::kInt32) + 1;
    const Tensor of_data =
        convolve("packed.convolve", Halves({builder, x}, -1).Along("sum", -1), ones, 1, 1);
    return Tensor(builder, result) - of_data -
           Halves(weight, -2).Along("sum", AxisRange(0, weight.rank() - 1));
  }
  result = Converted(builder, result, binding.variable.dtype());
  if (!has_groups) return result;
  return Reshape(builder, MoveAxis(builder, result, 1, result.rank() - 2),
                 binding.variable.shape());
}

}  // namespace

void ChooseLayout(Program& program, const vm::Target& target) {
  if (target.device() != kHost) return;  // Its tiles pass through shared memory in any layout.
  for (Function& function : program.functions) {
    const EncodingFinder finder(program, function);
    function = RewriteFunction(program, function, [&](Builder& builder, const Binding& binding) {
      return (binding.Is("matmul") ? PackProduct : PackConvolution)(builder, binding, finder,
                                                                    target);
    });
    RemoveDeadBindings(function);
  }
}

}  // namespace limber::compiler
