// winograd: a convolution with 3 x 3 taps gives each 4 x 4 tile of results from 36 products for
// each pair of channels, in place of 144. This is F(4, 3) on the points 0, 1, -1, 2, -2 and
// infinity.
//
// It rounds about ten times as much. A NaN or an infinity would spoil the whole of each tile that
// reads it, so the last step computes every result that is not finite again, directly.

#include <algorithm>
#include <cmath>
#include <vector>

#include "compiler/ir/graph/traverse.h"
#include "compiler/ops/common/support.h"
#include "compiler/ops/nn/convolution.h"
#include "compiler/passes/common/encoding.h"
#include "compiler/passes/passes.h"
#include "limber/value.h"

namespace limber::compiler {
namespace {

constexpr int kTile = 4;
constexpr int kWindow = kTile + 2;
constexpr double kPoints[kWindow - 1] = {0, 1, -1, 2, -2};

using Polynomial = std::vector<double>;  // Lowest power first.

// The product of (x - p) over the finite points but the one numbered `skipped`.
Polynomial ProductWithout(int skipped) {
  Polynomial product(kWindow);
  product[0] = 1;
  for (int i = 0; i < kWindow - 1; ++i) {
    for (int power = kWindow - 1; power >= 0 && i != skipped; --power) {
      product[power] = (power > 0 ? product[power - 1] : 0) - kPoints[i] * product[power];
    }
  }
  return product;
}

// x to a power at a point, in a polynomial of `length` terms. At infinity only the highest counts.
double PowerAt(int point, int power, int length) {
  return point == kWindow - 1 ? power == length - 1 : std::pow(kPoints[point], power);
}

// What that product comes to at the skipped point.
double Scale(int point) {
  const Polynomial product = ProductWithout(point);
  double value = 0;
  for (int power = 0; power < kWindow; ++power)
    value += product[power] * PowerAt(point, power, kWindow);
  return value;
}

Atom Matrix(int rows, int columns, absl::FunctionRef<double(int, int)> element) {
  const absl::StatusOr<Value> matrix =
      Value::NewTensor(DType::kFloat32, std::vector<int64_t>{rows, columns});
  if (!matrix.ok()) Fail(matrix.status().message());
  for (int i = 0; i < rows * columns; ++i) {
    static_cast<float*>(matrix->data())[i] = static_cast<float>(element(i / columns, i % columns));
  }
  return Atom::Constant(*matrix);
}

// Narrow weights are left to stay small.
bool IsPlainWeight(const Builder& builder, const Atom& value) {
  const Binding* binding = value.IsVariable() ? builder.FindBinding(value) : nullptr;
  if (binding == nullptr) return value.IsConstant();
  const bool rearranges = binding->op->pattern == Pattern::kView || binding->Is("permute_dims");
  return rearranges && IsPlainWeight(builder, binding->arguments[0]);
}

Atom Convolve(Builder& builder, const ConvolutionCall& call, const Exprs& shape) {
  const Atom of_weights =
      Matrix(kWindow, 3, [](int point, int tap) { return PowerAt(point, tap, 3) / Scale(point); });
  const Atom of_data =
      Matrix(kWindow, kWindow, [](int point, int i) { return ProductWithout(point)[i]; });
  const Atom of_products =
      Matrix(kTile, kWindow, [](int i, int point) { return PowerAt(point, i, kTile); });
  const auto transformed = [&](const Atom& x, const Atom& matrix, int axis, int step,
                               const Expr& length, int64_t before = 0) {
    return builder.Call("winograd.transform", {x, matrix, Atom::Scalar(axis), Atom::Scalar(step),
                                               Atom::Scalar(length), Atom::Scalar(before)});
  };
  Atom weights = call.weight;
  Atom x = call.data;
  Exprs tiled = {shape[0]};
  for (const int axis : {1, 2}) {
    const Expr tiles = builder.analyzer().Simplify(CeilDivide(shape[axis], kTile));
    weights = transformed(weights, of_weights, axis - 1, 3, kWindow);
    x = transformed(x, of_data, axis, kTile, tiles * kWindow, call.windows[axis - 1].before);
    tiled.insert(tiled.end(), {tiles, kWindow});
  }
  Exprs whole = x.shape();
  whole.back() = call.outputs;
  tiled.insert(tiled.end(), {1, call.inputs});
  weights = Reshape(builder, weights, {kWindow, 1, kWindow, call.inputs, call.outputs});
  x = Reshape(builder, builder.Call("matmul", {Reshape(builder, x, tiled), weights}), whole);
  const std::vector<Window>& windows = call.windows;
  const Atom padding =
      Atom::Integers({windows[0].before, windows[1].before, windows[0].after, windows[1].after});
  return builder.Call("winograd.finish", {transformed(x, of_products, 2, kWindow, shape[2]),
                                          of_products, call.data, call.weight, padding});
}

}  // namespace

void UseWinograd(Program& program) {
  RewriteFunctions(program, [&](Builder& builder, const Binding& binding) -> std::optional<Atom> {
    const std::optional<ConvolutionCall> call = AsConvolution(binding);
    if (!call || !call->has_channels_last() || !call->suits_winograd() ||
        !IsPlainWeight(builder, call->weight))
      return std::nullopt;
    return Convolve(builder, *call, binding.variable.shape());
  });
}

}  // namespace limber::compiler
