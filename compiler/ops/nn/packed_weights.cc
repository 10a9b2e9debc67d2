// Weights laid out for the contraction schedule. These have ordinary definitions, so constant
// folding does the packing and the reference interpreter can check it.

#include <algorithm>

#include "compiler/ir/graph/builder.h"
#include "compiler/ops/common/broadcast.h"
#include "compiler/ops/common/support.h"
#include "compiler/ops/common/window.h"
#include "compiler/ops/families.h"

namespace limber::compiler {
namespace {

using Kind = Parameter::Kind;

// The layout of a packed matrix: [..., panel, step, width * group]. A step is `group` neighbouring
// rows, whose elements lie side by side in each column.
struct Panels {
  Panels(const Atom& packed, const Atom& group_argument)
      : packed(packed), group(group_argument.integer()) {
    const int64_t lanes = packed.rank() < 3 ? 0 : packed.shape().back().AsInteger().value_or(0);
    if (group < 1 || lanes < 1 || lanes % group != 0)
      Fail("needs a packed matrix, with whole groups in its rows");
    width = lanes / group;
  }

  Expr depth() const { return Simplify(packed.shape().end()[-2] * group); }

  void RequireColumns(Builder& builder, const Expr& columns) const {
    const Expr held = packed.shape().end()[-3] * width;
    builder.Require(And(LessEqual(0, columns), LessEqual(columns, held)),
                    "{0} columns are wanted, but {1} are packed", columns, held);
  }

  Expr Read(const Element& at, Exprs batch, const Expr& row, const Expr& column) const {
    batch.insert(batch.end(), {FloorDivide(column, width), FloorDivide(row, group),
                               FloorModulo(column, width) * group + FloorModulo(row, group)});
    return at.read(packed, batch);
  }

  const Atom& packed;
  int64_t group;
  int64_t width;
};

Type InferPack(Builder& /*builder*/, const Atoms& arguments) {
  constexpr int64_t kWidest = 1 << 20;
  const Atom& matrix = arguments[0];
  const int64_t width = arguments[1].integer();
  const int64_t group = arguments[2].integer();
  if (matrix.rank() < 2 || std::min(width, group) < 1 || std::max(width, group) > kWidest) {
    Fail("needs a matrix, and a width and a group from 1 to ", kWidest);
  }
  Exprs shape = matrix.shape();
  shape.insert(shape.end() - 2, Simplify(CeilDivide(shape.back(), width)));
  shape.end()[-2] = Simplify(CeilDivide(shape.end()[-2], group));
  shape.back() = width * group;
  return Type::Tensor(matrix.dtype(), shape);
}

Expr PackedElement(const Element& at) {
  const Atom& matrix = at.arguments[0];
  const int64_t group = at.arguments[2].integer();
  const Expr row = at.index.end()[-2] * group + FloorModulo(at.index.back(), group);
  const Expr column =
      at.index.end()[-3] * at.arguments[1].integer() + FloorDivide(at.index.back(), group);
  Exprs index(at.index.begin(), at.index.end() - 3);
  index.insert(index.end(), {row, column});
  const Expr has_row = group == 1 ? Boolean(true) : Less(row, matrix.shape().end()[-2]);
  return IfThenElse(And(has_row, Less(column, matrix.shape().back())), at.read(matrix, index), 0);
}

Type InferColumns(Builder& builder, const Atoms& arguments) {
  const Panels panels(arguments[0], arguments[2]);
  if (arguments[0].rank() != 3) Fail("needs one packed matrix");
  panels.RequireColumns(builder, arguments[1].integer());
  return Type::Tensor(arguments[0].dtype(), {arguments[1].integer(), panels.depth()});
}

Expr ColumnsElement(const Element& at) {
  return Panels(at.arguments[0], at.arguments[2]).Read(at, {}, at.index[1], at.index[0]);
}

Exprs Batch(const Atom& packed) { return {packed.shape().begin(), packed.shape().end() - 3}; }

// Every product's arguments start with these, and end with the group.
enum Argument : uint8_t { kData, kPacked, kColumns };

DType SumDType(DType data) { return IsWide(data) || IsFloat(data) ? Widened(data) : DType::kInt32; }

Type TypeOfProduct(Builder& builder, const Atoms& arguments, Exprs rows, const Expr& depth) {
  const Panels panels(arguments[kPacked], arguments.back());
  RequireBroadcastsTo(builder, Batch(panels.packed), rows);
  builder.RequireEqual(depth, panels.depth(), "the inner sizes differ");
  rows.emplace_back(arguments[kColumns].integer());
  panels.RequireColumns(builder, rows.back());
  return Type::Tensor(SumDType(arguments[kData].dtype()), std::move(rows));
}

// The element of `panels` at `depth`, for the result's element `at`.
Expr Weight(const Element& at, const Panels& panels, const Expr& depth) {
  const Exprs& shape = *at.type.dimensions;
  const Exprs batch =
      BroadcastIndex(Batch(panels.packed), {shape.begin(), shape.end() - 1}, at.index);
  return panels.Read(at, batch, depth, at.index.back());
}

// The product of the data at `index` with the weight at `depth`.
Expr Term(const Element& at, const Exprs& index, const Expr& depth) {
  const DType dtype = SumDType(at.arguments[kData].dtype());
  const Expr left = Cast(dtype, at.read(at.arguments[kData], index));
  return left * Cast(dtype, Weight(at, {at.arguments[kPacked], at.arguments.back()}, depth));
}

// Winograd's inner product: one multiplication gives two terms, `gap` apart in the data and in the
// weights. It also gives the product of the two elements, and that of the two weights.
Expr CrossedTerm(const Element& at, Exprs index, const Expr& depth, const Expr& gap) {
  const auto factor = [&](const Expr& weight) {
    const Expr left = Cast(DType::kInt16, at.read(at.arguments[kData], index));
    return Cast(*at.type.dtype,
                left + Cast(DType::kInt16,
                            Weight(at, {at.arguments[kPacked], at.arguments.back()}, weight)));
  };
  const Expr first = factor(depth + gap);
  index.back() = index.back() + gap;
  return first * factor(depth);
}

Expr HalfOfRow(const Atom& x) { return Simplify(FloorDivide(x.shape().back(), 2)); }

Exprs InRow(const Element& at, const Expr& position) {
  Exprs index = at.index;
  index.back() = position;
  return index;
}

Type InferProduct(Builder& builder, const Atoms& arguments) {
  const Exprs& shape = arguments[kData].shape();
  if (shape.empty()) Fail("needs at least a vector");
  return TypeOfProduct(builder, arguments, {shape.begin(), shape.end() - 1}, shape.back());
}

Expr ProductElement(const Element& at) {
  const Expr k = Symbol("k");
  const Expr depth = Panels(at.arguments[kPacked], at.arguments.back()).depth();
  return Reduce(ExprKind::kAdd, k, depth, Term(at, InRow(at, k), k));
}

Expr CrossedProductElement(const Element& at) {
  const Expr k = Symbol("k");
  const Expr half = HalfOfRow(at.arguments[kData]);
  return Reduce(ExprKind::kAdd, k, half, CrossedTerm(at, InRow(at, k), k, half));
}

enum ScaledArgument : uint8_t {
  kDataScales = kColumns + 1,
  kScales,
  kDataSums,
  kZeroPoints,
  kOffsets
};

Type InferScaledProduct(Builder& builder, const Atoms& arguments) {
  Exprs shape = *InferProduct(builder, arguments).dimensions;
  const Expr columns = shape.back();
  const Expr blocks = Panels(arguments[kScales], Atom::Scalar(1)).depth();
  const Expr depth = Panels(arguments[kPacked], arguments.back()).depth();
  if (SumDType(arguments[kData].dtype()) != DType::kInt32)
    Fail("x must hold integers of at most 32 bits");
  if (!(blocks.AsInteger() > 0) || !Simplify(FloorModulo(depth, blocks)).IsLiteral(0))
    Fail("the blocks must divide the inner size");
  for (const ScaledArgument which : {kScales, kZeroPoints, kOffsets}) {
    if (arguments[which].IsNone()) continue;
    if (which != kScales && arguments[kDataSums].IsNone())
      Fail("zero_points and offsets need x_sums");
    const Panels panels(arguments[which], Atom::Scalar(1));
    RequireBroadcastsTo(builder, Batch(panels.packed), {shape.begin(), shape.end() - 1});
    builder.RequireEqual(panels.depth(), blocks, "each block needs its parameters");
    panels.RequireColumns(builder, columns);
  }
  shape.back() = blocks;
  for (const ScaledArgument which : {kDataScales, kDataSums}) {
    if (!arguments[which].IsNone()) RequireBroadcastsTo(builder, arguments[which].shape(), shape);
  }
  shape.back() = columns;
  return Type::Tensor(DType::kFloat32, shape);
}

Expr ScaledProductElement(const Element& at) {
  const Atoms& arguments = at.arguments;
  const Expr block = Symbol("block");
  const Expr k = Symbol("k");
  Exprs shape = *at.type.dimensions;
  shape.back() = arguments[kScales].shape().end()[-2];
  const Expr size =
      Simplify(FloorDivide(Panels(arguments[kPacked], arguments.back()).depth(), shape.back()));
  const auto of_row = [&](ScaledArgument which) {
    return Cast(DType::kFloat32,
                at.read(arguments[which],
                        BroadcastIndex(arguments[which].shape(), shape, InRow(at, block))));
  };
  const auto of_column = [&](ScaledArgument which) {
    return Cast(DType::kFloat32, Weight(at, {arguments[which], Atom::Scalar(1)}, block));
  };
  const Expr position = block * size + k;
  const auto has = [&](ScaledArgument which) { return !arguments[which].IsNone(); };
  Expr dot = Cast(DType::kFloat32,
                  Reduce(ExprKind::kAdd, k, size, Term(at, InRow(at, position), position)));
  if (has(kZeroPoints)) {
    dot = dot - of_row(kDataSums) * of_column(kZeroPoints);
  } else if (has(kDataSums) && !has(kOffsets)) {
    dot = dot - of_row(kDataSums);
  }
  const Expr term =
      has(kOffsets) ? Apply(ExprKind::kFma,
                            {dot, of_column(kScales), of_row(kDataSums) * of_column(kOffsets)}) *
                          of_row(kDataScales)
                    : dot * (of_row(kDataScales) * of_column(kScales));
  return Reduce(ExprKind::kAdd, block, shape.back(), term);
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
template <bool kIsCrossed>
Expr ConvolutionElement(const Element& at) {
  const std::vector<Window> windows = WindowsOf(at.arguments);
  const Expr& channels = at.arguments[0].shape().back();
  const Expr half = HalfOfRow(at.arguments[kData]);
  const bool is_run = !kIsCrossed && windows.back().dilation == 1 && channels.AsInteger() > 0;
  const Expr k = Symbol("k");
  Exprs index = {at.index[0]};
  std::vector<std::pair<Expr, Expr>> sums = {
      {k, kIsCrossed ? half : channels * (is_run ? windows.back().taps : 1)}};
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
  const Expr depth = tap_count * channels + k;
  Expr total = kIsCrossed ? CrossedTerm(at, index, depth, half) : Term(at, index, depth);
  for (const auto& [counter, extent] : sums) total = Reduce(ExprKind::kAdd, counter, extent, total);
  return total;
}

}  // namespace

Operators PackedWeightOperators() {
  const Parameter group = {"group", Kind::kInteger, Atom::Scalar(1)};
  const std::vector<Parameter> product = {
      {"x", Kind::kTensor}, {"packed", Kind::kTensor}, {"columns", Kind::kInteger}, group};
  std::vector<Parameter> convolution = product;
  convolution.insert(
      convolution.end() - 1,
      {{"taps", Kind::kIntegers}, {"strides", Kind::kIntegers}, {"dilation", Kind::kIntegers}});
  return {
      {.name = "packed.pack",
       .summary = "Cuts each matrix into panels of `width` columns, padding the last with zeros. "
                  "Each `group` rows are interleaved, for a dot-product instruction.",
       .parameters = {{"matrix", Kind::kTensor}, {"width", Kind::kInteger}, group},
       .infer = InferPack,
       .element = PackedElement},
      {.name = "packed.columns",
       .summary = "The first `columns` columns of a packed matrix, each as a row.",
       .parameters = {{"packed", Kind::kTensor}, {"columns", Kind::kInteger}, group},
       .infer = InferColumns,
       .pattern = Pattern::kMovement,
       .element = ColumnsElement},
      {.name = "packed.matmul",
       .summary = "Multiplies each row by the first `columns` columns of a packed matrix. A batch "
                  "of those broadcasts against the rows. If x is narrower than 32 bits, the result "
                  "is int32 or float32.",
       .parameters = product,
       .infer = InferProduct,
       .pattern = Pattern::kContraction,
       .element = ProductElement},
      {.name = "packed.scaled_matmul",
       .summary =
           "Like packed.matmul, for integers with scales for each block of the inner axis. It sums "
           "((dot - x_sums * zero_points) * scales + x_sums * offsets) * x_scales over the blocks, "
           "where dot is a "
           "block's exact product. If x_sums comes alone, the zero points are 1. The weights' "
           "parameters are packed without groups.",
       .parameters = {{"x", Kind::kTensor},
                      {"packed", Kind::kTensor},
                      {"columns", Kind::kInteger},
                      {"x_scales", Kind::kTensor},
                      {"scales", Kind::kTensor},
                      OptionalParameter("x_sums", Kind::kTensor),
                      OptionalParameter("zero_points", Kind::kTensor),
                      OptionalParameter("offsets", Kind::kTensor),
                      group},
       .infer = InferScaledProduct,
       .pattern = Pattern::kContraction,
       .element = ScaledProductElement},
      {.name = "packed.convolve",
       .summary = "Convolves an image that has its channels last, without padding. The packed "
                  "matrix has a row for each tap and channel.",
       .parameters = convolution,
       .infer = InferConvolution,
       .pattern = Pattern::kContraction,
       .element = ConvolutionElement<false>},
      {.name = "packed.crossed_matmul",
       .summary = "Sums (x1 + w2) * (x2 + w1), with each factor in int16, where 1 and 2 are the "
                  "halves of the inner axis. That is the product, plus x1 . x2 and w1 . w2, for "
                  "half the multiplications.",
       .parameters = product,
       .infer = InferProduct,
       .pattern = Pattern::kContraction,
       .element = CrossedProductElement},
      {.name = "packed.crossed_convolve",
       .summary = "The same for packed.convolve, with the halves of each tap's channels.",
       .parameters = convolution,
       .infer = InferConvolution,
       .pattern = Pattern::kContraction,
       .element = ConvolutionElement<true>},
  };
}

}  // namespace limber::compiler
