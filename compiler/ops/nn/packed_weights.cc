// Weights laid out for the contraction schedule. These have ordinary definitions, so constant
// folding does the packing and the reference interpreter can check it.

#include "compiler/ir/graph/builder.h"
#include "compiler/ops/common/broadcast.h"
#include "compiler/ops/common/support.h"
#include "compiler/ops/common/window.h"
#include "compiler/ops/families.h"

namespace limber::compiler {
namespace {

using Kind = Parameter::Kind;

Type InferPack(Builder& /*builder*/, const Atoms& arguments) {
  const Atom& matrix = arguments[0];
  const int64_t width = arguments[1].integer();
  if (matrix.rank() < 2 || width < 1) Fail("needs a matrix and a positive width");
  Exprs shape = matrix.shape();
  shape.insert(shape.end() - 2, Simplify(CeilDivide(shape.back(), width)));
  shape.back() = width;
  return Type::Tensor(matrix.dtype(), shape);
}

Expr PackedElement(const Element& at) {
  const Atom& matrix = at.arguments[0];
  const Expr column = at.index.end()[-3] * at.arguments[1].integer() + at.index.back();
  Exprs index(at.index.begin(), at.index.end() - 3);
  index.insert(index.end(), {at.index.end()[-2], column});
  return IfThenElse(Less(column, matrix.shape().back()), at.read(matrix, index), 0);
}

Exprs Batch(const Atom& packed) { return {packed.shape().begin(), packed.shape().end() - 3}; }

// `arguments` start with the data, the packed matrix and the number of columns.
Type TypeOfProduct(Builder& builder, const Atoms& arguments, Exprs rows, const Expr& depth) {
  const Atom& packed = arguments[1];
  const Expr columns = arguments[2].integer();
  if (packed.rank() < 3 || arguments[0].dtype() != packed.dtype()) {
    Fail("needs a tensor and a packed matrix of one dtype");
  }
  RequireBroadcastsTo(builder, Batch(packed), rows);
  builder.RequireEqual(depth, packed.shape().end()[-2], "the inner sizes differ");
  const Expr held = packed.shape().end()[-3] * packed.shape().back();
  builder.Require(And(LessEqual(0, columns), LessEqual(columns, held)),
                  "{0} columns are wanted, but {1} are packed", columns, held);
  rows.push_back(columns);
  return Type::Tensor(packed.dtype(), std::move(rows));
}

// The packed matrix's element at `depth`, for the result's element `at`.
Expr Weight(const Element& at, const Expr& depth) {
  const Atom& packed = at.arguments[1];
  const Exprs& shape = *at.type.dimensions;
  const Expr& column = at.index.back();
  const Expr& width = packed.shape().back();
  Exprs index = BroadcastIndex(Batch(packed), {shape.begin(), shape.end() - 1}, at.index);
  index.insert(index.end(), {FloorDivide(column, width), depth, FloorModulo(column, width)});
  return at.read(packed, index);
}

Type InferProduct(Builder& builder, const Atoms& arguments) {
  const Exprs& shape = arguments[0].shape();
  if (shape.empty()) Fail("needs at least a vector");
  return TypeOfProduct(builder, arguments, {shape.begin(), shape.end() - 1}, shape.back());
}

Expr ProductElement(const Element& at) {
  const Expr k = Symbol("k");
  Exprs row = at.index;
  row.back() = k;
  const Expr left = at.read(at.arguments[0], row);
  return Reduce(ExprKind::kAdd, k, at.arguments[1].shape().end()[-2], left * Weight(at, k));
}

std::vector<Window> WindowsOf(const Atoms& arguments) {
  const Atom& image = arguments[0];
  if (image.rank() < 3) Fail("needs a batch axis, a spatial axis and channels");
  const std::vector<int64_t> taps = PerAxis(arguments[3], image.rank() - 2, 1, "taps");
  return MakeWindows({taps.begin(), taps.end()}, arguments[4], Atom::Integers({0}), arguments[5]);
}

Type InferConvolution(Builder& builder, const Atoms& arguments) {
  const std::vector<Window> windows = WindowsOf(arguments);
  const Exprs& shape = arguments[0].shape();
  Exprs places = {shape[0]};
  Expr depth = shape.back();
  for (const Window& window : windows) {
    places.push_back(window.Places(shape[places.size()]));
    depth = depth * window.taps;
  }
  return TypeOfProduct(builder, arguments, RequireSizes(builder, places), depth);
}

// Without a dilation, the last axis's taps and the channels are one run of memory, and one sum.
Expr ConvolutionElement(const Element& at) {
  const std::vector<Window> windows = WindowsOf(at.arguments);
  const Expr& channels = at.arguments[0].shape().back();
  const bool is_run = windows.back().dilation == 1 && channels.AsInteger() > 0;
  const Expr k = Symbol("k");
  Exprs index = {at.index[0]};
  std::vector<std::pair<Expr, Expr>> sums = {{k, channels * (is_run ? windows.back().taps : 1)}};
  Expr tap_count = 0;
  for (const Window& window : windows) {
    const bool is_in_run = is_run && &window == &windows.back();
    const Expr tap = is_in_run || window.taps.IsLiteral(1) ? 0 : Symbol("tap");
    if (!tap.IsLiteral(0)) sums.emplace(sums.begin() + 1, tap, window.taps);
    index.push_back(
        window.Position(at.index[index.size()], is_in_run ? FloorDivide(k, channels) : tap));
    tap_count = tap_count * window.taps + tap;
  }
  index.push_back(is_run ? FloorModulo(k, channels) : k);
  const Expr left = at.read(at.arguments[0], index);
  Expr total = left * Weight(at, tap_count * channels + k);
  for (const auto& [counter, extent] : sums) total = Reduce(ExprKind::kAdd, counter, extent, total);
  return total;
}

}  // namespace

Operators PackedWeightOperators() {
  return {
      {.name = "packed.pack",
       .summary = "Cuts each matrix into panels of `width` columns, padding the last with zeros.",
       .parameters = {{"matrix", Kind::kTensor}, {"width", Kind::kInteger}},
       .infer = InferPack,
       .element = PackedElement},
      {.name = "packed.matmul",
       .summary = "Multiplies each row by the first `columns` columns of a packed matrix. A batch "
                  "of those broadcasts against the rows.",
       .parameters = {{"x", Kind::kTensor}, {"packed", Kind::kTensor}, {"columns", Kind::kInteger}},
       .infer = InferProduct,
       .pattern = Pattern::kContraction,
       .element = ProductElement},
      {.name = "packed.convolve",
       .summary = "Convolves an image that has its channels last, without padding. The packed "
                  "matrix has a row for each tap and channel.",
       .parameters = {{"x", Kind::kTensor},
                      {"packed", Kind::kTensor},
                      {"columns", Kind::kInteger},
                      {"taps", Kind::kIntegers},
                      {"strides", Kind::kIntegers},
                      {"dilation", Kind::kIntegers}},
       .infer = InferConvolution,
       .pattern = Pattern::kContraction,
       .element = ConvolutionElement},
  };
}

}  // namespace limber::compiler
