// winograd: 4 results of a convolution with r taps need only r + 3 products for each pair of
// channels. This is F(4, r), on the points below and infinity. An image with 3 x 3 taps uses it on
// both axes, for 36 products in place of 144.
//
// It rounds about ten times as much. A NaN or an infinity would spoil the whole of each tile that
// reads it, so the last step computes every result that is not finite again, directly.

#include <algorithm>
#include <cmath>
#include <vector>

#include "compiler/ir/graph/traverse.h"
#include "compiler/ops/common/support.h"
#include "compiler/ops/common/tensor.h"
#include "compiler/ops/nn/convolution.h"
#include "compiler/passes/common/encoding.h"
#include "compiler/passes/passes.h"
#include "limber/value.h"

namespace limber::compiler {
namespace {

constexpr int kTile = 4;
constexpr double kPoints[] = {0, 1, -1, 2, -2, 0.5, -0.5};
constexpr int kFewestPixels = 64;  // With fewer, the time goes on reading the larger weights.
constexpr int kMostTapsAtOnce = std::size(kPoints) + 2 - kTile;

Atom Matrix(int rows, int columns, absl::FunctionRef<double(int, int)> element) {
  const absl::StatusOr<Value> matrix =
      Value::NewTensor(DType::kFloat32, std::vector<int64_t>{rows, columns});
  if (!matrix.ok()) Fail(matrix.status().message());
  for (int i = 0; i < rows * columns; ++i) {
    static_cast<float*>(matrix->data())[i] = static_cast<float>(element(i / columns, i % columns));
  }
  return Atom::Constant(*matrix);
}

// F(4, taps).
struct Method {
  explicit Method(int taps)
      : taps(taps),
        points(kTile + taps - 1),
        of_weights(
            Matrix(points, taps,
                   [&](int point, int tap) { return PowerAt(point, tap, taps) / Scale(point); })),
        of_data(Matrix(points, points, [&](int point, int i) { return ProductWithout(point)[i]; })),
        of_products(
            Matrix(kTile, points, [&](int i, int point) { return PowerAt(point, i, kTile); })) {}

  // The product of (x - p) over the finite points but the one numbered `skipped`, lowest power
  // first.
  std::vector<double> ProductWithout(int skipped) const {
    std::vector<double> product(points);
    product[0] = 1;
    for (int i = 0; i < points - 1; ++i) {
      for (int power = points - 1; power >= 0 && i != skipped; --power) {
        product[power] = (power > 0 ? product[power - 1] : 0) - kPoints[i] * product[power];
      }
    }
    return product;
  }

  // x to a power at a point, in a polynomial of `length` terms. At infinity only the highest
  // counts.
  double PowerAt(int point, int power, int length) const {
    return point == points - 1 ? power == length - 1 : std::pow(kPoints[point], power);
  }

  // What that product comes to at the skipped point.
  double Scale(int point) const {
    const std::vector<double> product = ProductWithout(point);
    double value = 0;
    for (int power = 0; power < points; ++power)
      value += product[power] * PowerAt(point, power, points);
    return value;
  }

  int taps;
  int points;
  Atom of_weights;
  Atom of_data;
  Atom of_products;
};

Tensor Transformed(const Tensor& x, const Atom& matrix, int axis, int step, const Expr& length,
                   int64_t before = 0, int64_t dilation = 1) {
  return x.Apply("winograd.transform",
                 {matrix, Atom::Scalar(axis), Atom::Scalar(step), Atom::Scalar(length),
                  Atom::Scalar(before), Atom::Scalar(dilation)});
}

// Narrow weights are left to stay small.
bool IsPlainWeight(const Builder& builder, const Atom& value) {
  const Binding* binding = value.IsVariable() ? builder.FindBinding(value) : nullptr;
  if (binding == nullptr) return value.IsConstant();
  const bool rearranges = binding->op->pattern == Pattern::kView || binding->Is("permute_dims");
  return rearranges && IsPlainWeight(builder, binding->arguments[0]);
}

Atom ConvolveImage(Builder& builder, const ConvolutionCall& call, const Exprs& shape) {
  const Method method(3);
  const int points = method.points;
  Tensor weights(builder, call.weight);
  Tensor x(builder, call.data);
  Exprs tiled = {shape[0]};
  for (const int axis : {1, 2}) {
    const Expr tiles = builder.analyzer().Simplify(CeilDivide(shape[axis], kTile));
    weights = Transformed(weights, method.of_weights, axis - 1, method.taps, points);
    x = Transformed(x, method.of_data, axis, kTile, tiles * points, call.windows[axis - 1].before);
    tiled.insert(tiled.end(), {tiles, points});
  }
  Exprs whole = x.shape();
  whole.back() = call.outputs;
  tiled.insert(tiled.end(), {1, call.inputs});
  weights = weights.Reshaped({points, 1, points, call.inputs, call.outputs});
  x = x.Reshaped(tiled).With("matmul", weights).Reshaped(whole);
  const std::vector<Window>& windows = call.windows;
  const Atom padding =
      Atom::Integers({windows[0].before, windows[1].before, windows[0].after, windows[1].after});
  return Transformed(x, method.of_products, 2, points, shape[2])
      .Apply("winograd.finish", {method.of_products, call.data, call.weight, padding});
}

// The window of a signal: an image that is long on only one axis.
std::optional<Window> WindowThatPays(const ConvolutionCall& call, const Exprs& shape,
                                     const Analyzer& analyzer) {
  constexpr int64_t kLeastChannels = 64;
  constexpr int64_t kLongestReach = 1 << 10;
  constexpr int64_t kFewestTiles = 8;
  const auto window = std::ranges::max_element(call.windows, {},
                                               [](const Window& one) { return one.taps->integer; });
  const int64_t taps = window->taps->integer;
  const size_t axis = 1 + (window - call.windows.begin());
  for (size_t other = 1; other + 1 < shape.size(); ++other) {
    const Window& across = call.windows[other - 1];
    if (other != axis &&
        (!call.data.shape()[other].IsLiteral(1) || across.before + across.after > 0))
      return std::nullopt;
  }
  if (taps < 3 || window->stride > 1 || std::min(call.inputs, call.outputs) < kLeastChannels ||
      std::max({taps, window->before, window->dilation}) > kLongestReach)
    return std::nullopt;
  // Where the length is not known, a short window may well belong to a model that streams.
  const Expr is_long = LessEqual(kFewestTiles * kTile * window->dilation, shape[axis]);
  const bool pays = taps > 3 ? !analyzer.CanProve(Not(is_long)) : analyzer.CanProve(is_long);
  return pays ? std::optional(*window) : std::nullopt;
}

// A long window is cut into pieces as long as a tile, which so read the same transformed tiles.
// That leaves a shorter convolution over the tiles, with a group for each point.
Atom ConvolveSignal(Builder& builder, const ConvolutionCall& call, const Window& window,
                    const Exprs& shape) {
  const int64_t taps = window.taps->integer;
  const Method method(taps <= kMostTapsAtOnce ? static_cast<int>(taps) : kTile);
  const int64_t points = method.points;
  const int64_t pieces = (taps + method.taps - 1) / method.taps;
  const auto length_of = [](const Exprs& sizes) {
    return Simplify(Product({sizes.begin() + 1, sizes.end() - 1}));
  };
  const Tensor data =
      Tensor(builder, call.data).Reshaped({shape[0], length_of(call.data.shape()), call.inputs});
  const Tensor weight = Tensor(builder, call.weight).Reshaped({taps, call.inputs, call.outputs});
  const Tensor weights = Transformed(weight, method.of_weights, 0, method.taps, pieces * points)
                             .Reshaped({pieces, points, call.inputs, call.outputs})
                             .Swapped(1, 2)
                             .Reshaped({pieces, call.inputs, points * call.outputs});
  const Expr tiles = builder.analyzer().Simplify(
      CeilDivide(length_of(shape), kTile * window.dilation) * window.dilation);
  const Expr read = Simplify(tiles + (pieces - 1) * window.dilation);
  return Transformed(data, method.of_data, 1, kTile, read * points, window.before, window.dilation)
      .Reshaped({shape[0], read, points * call.inputs})
      .Apply("nn.conv1d",
             {weights, Atom::Integers({1}), Atom::Integers({0}), Atom::Integers({window.dilation}),
              Atom::Scalar(points), Atom::String(ChannelsLast(1)), Atom::String(TapsFirst(1))})
      .Reshaped({shape[0], Simplify(tiles * points), call.outputs})
      .Apply("winograd.finish",
             {method.of_products, data, weight, Atom::Integers({window.before, window.after}),
              Atom::Scalar(window.dilation)})
      .Reshaped(shape);
}

}  // namespace

void UseWinograd(Program& program, const vm::Target& target) {
  RewriteFunctions(program, [&](Builder& builder, const Binding& binding) -> std::optional<Atom> {
    const std::optional<ConvolutionCall> call = AsConvolution(binding);
    if (!call || !call->has_channels_last() || call->groups > 1 ||
        call->data.dtype() != DType::kFloat32 || !IsPlainWeight(builder, call->weight))
      return std::nullopt;
    const Exprs& shape = binding.variable.shape();
    if (call->suits_winograd() &&
        !builder.analyzer().CanProve(Less(shape[0] * shape[1] * shape[2], kFewestPixels)))
      return ConvolveImage(builder, *call, shape);
    const std::optional<Window> window = WindowThatPays(*call, shape, builder.analyzer());
    if (!window || target.device() != kHost) return std::nullopt;
    return ConvolveSignal(builder, *call, *window, shape);
  });
}

}  // namespace limber::compiler
