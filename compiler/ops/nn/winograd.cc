// The transforms of Winograd's convolution, an axis at a time. The last also mends what the method
// spoils.

#include <algorithm>
#include <limits>

#include "compiler/ops/common/support.h"
#include "compiler/ops/families.h"
#include "compiler/ops/nn/convolution.h"

namespace limber::compiler {
namespace {

using Kind = Parameter::Kind;

enum TransformArgument : uint8_t { kSource, kMatrix, kAxis, kStep, kLength, kBefore, kDilation };

// The sum is written out in full.
constexpr int64_t kLargestWindow = 16;
constexpr int64_t kLargestGap = 1 << 16;

Type InferTransform(Builder& builder, const Atoms& arguments) {
  const Atom& x = arguments[kSource];
  const Atom& matrix = arguments[kMatrix];
  RequireFloat(x);
  RequireSameDType(x, matrix);
  const auto is_small = [](const Expr& size) {
    return size.AsInteger() > 0 && size.AsInteger() <= kLargestWindow;
  };
  if (matrix.rank() != 2 || !is_small(matrix.shape()[0]) || !is_small(matrix.shape()[1]) ||
      !is_small(arguments[kStep].integer())) {
    Fail("needs a matrix and a step that are at most ", kLargestWindow, " long");
  }
  const int64_t before = arguments[kBefore].integer();
  const int64_t dilation = arguments[kDilation].integer();
  if (before < 0 || dilation < 1 || std::max(before, dilation) > kLargestGap)
    Fail("needs a padding from 0, and a dilation from 1, up to ", kLargestGap);
  Exprs shape = x.shape();
  shape[NormalizeAxis(arguments[kAxis].integer(), x.rank())] =
      IndexValue(arguments[kLength].scalar());
  return Type::Tensor(x.dtype(), RequireSizes(builder, shape));
}

// With a dilation of d, a signal is d sequences, whose elements alternate. Once it is transformed,
// their whole tiles alternate instead.
Expr Transformed(const Element& at, bool gives_signal) {
  const Atom& x = at.arguments[kSource];
  const Atom& matrix = at.arguments[kMatrix];
  const int axis = NormalizeAxis(at.arguments[kAxis].integer(), x.rank());
  const Expr& rows = matrix.shape()[0];
  const int64_t step = at.arguments[kStep].integer();
  const int64_t dilation = at.arguments[kDilation].integer();
  const Expr& position = at.index[axis];
  const Expr tile = FloorDivide(position, rows * dilation);
  const Expr row = FloorModulo(gives_signal ? FloorDivide(position, dilation) : position, rows);
  const Expr sequence =
      dilation == 1 ? 0
                    : FloorModulo(gives_signal ? position : FloorDivide(position, rows), dilation);
  const int64_t before = at.arguments[kBefore].integer();
  const Expr start = tile * (step * dilation) + sequence * (gives_signal ? step : 1) - before;
  Analyzer analyzer;
  if (at.index[axis].Is(ExprKind::kVariable))
    analyzer.BindLoop(at.index[axis], (*at.type.dimensions)[axis]);
  Expr total = Real(x.dtype(), 0);
  Exprs index = at.index;
  for (int64_t tap = 0; tap < matrix.shape()[1]->integer; ++tap) {
    const int64_t offset = tap * (gives_signal ? 1 : dilation);
    index[axis] = start + offset;
    Expr is_inside = gives_signal ? Boolean(true) : Less(index[axis], x.shape()[axis]);
    if (x.shape()[axis].AsInteger()) is_inside = analyzer.Simplify(is_inside);
    if (offset < before) is_inside = And(LessEqual(0, index[axis]), is_inside);
    const Expr value = ValueOr(is_inside, at.read(x, index), Real(x.dtype(), 0));
    const Expr factor = at.read(matrix, {row, tap});
    total = tap == 0 ? factor * value : Apply(ExprKind::kFma, {factor, value, total});
  }
  return total;
}

// The arguments of the transform, and of the convolution, that `winograd.finish` stands for.
Atoms LastTransform(const Atoms& arguments, const Exprs& shape) {
  const Atom& matrix = arguments[1];
  return {arguments[0],           matrix,          Atom::Scalar(1), Atom::Scalar(matrix.shape()[1]),
          Atom::Scalar(shape[1]), Atom::Scalar(0), arguments[5]};
}

Binding DirectConvolution(const Atoms& arguments) {
  const int rank = arguments[0].rank() - 2;
  const std::vector<int64_t> ones(rank, 1);
  std::vector<int64_t> dilation = ones;
  dilation[0] = arguments[5].integer();
  return {.op = FindOperator(absl::StrCat("nn.conv", rank, "d")),
          .arguments = {arguments[2], arguments[3], Atom::Integers(ones), arguments[4],
                        Atom::Integers(dilation), Atom::Scalar(1), Atom::String(ChannelsLast(rank)),
                        Atom::String(TapsFirst(rank)), Atom(), Atom()}};
}

Type InferFinish(Builder& builder, const Atoms& arguments) {
  if (arguments[0].rank() < 3 || arguments[0].rank() > 4 || arguments[1].rank() != 2)
    Fail("needs a signal or an image, and a matrix");
  RequireSameDType(arguments[0], arguments[2]);
  const Binding direct = DirectConvolution(arguments);
  Type type = direct.op->infer(builder, direct.arguments);
  const Exprs& shape = *type.dimensions;
  const Exprs transformed = *InferTransform(builder, LastTransform(arguments, shape)).dimensions;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    builder.RequireEqual(transformed[axis], shape[axis], "the tiles must fit the convolution");
  }
  const Exprs& matrix = arguments[1].shape();
  const int64_t dilation = arguments[5].integer();
  builder.RequireEqual(arguments[0].shape()[1],
                       CeilDivide(shape[1], matrix[0] * dilation) * dilation * matrix[1],
                       "the tiles must cover the convolution");
  return type;
}

// A NaN or an infinity in a window, or an overflow in a transform, leaves no result that reads it
// finite. So a finite result is right.
Expr FinishElement(const Element& at) {
  const Expr fast = Transformed(
      {LastTransform(at.arguments, *at.type.dimensions), at.type, at.index, at.read}, true);
  const Binding call = DirectConvolution(at.arguments);
  const Expr direct = call.op->element({call.arguments, at.type, at.index, at.read});
  const Expr infinity = Real(fast->dtype, std::numeric_limits<double>::infinity());
  return IfThenElse(Less(Apply(ExprKind::kAbs, {fast}), infinity), fast, direct);
}

}  // namespace

Operators WinogradOperators() {
  return {
      {.name = "winograd.transform",
       .summary = "Multiplies windows of an axis, a step apart, by a matrix, and gives the first "
                  "`length` results. The first window starts `before` the data, which has zeros "
                  "around it. With a `dilation`, that many windows are interleaved in the data.",
       .parameters = {TensorParameter("data"),
                      TensorParameter("matrix"),
                      {"axis", Kind::kInteger},
                      {"step", Kind::kInteger},
                      {"length", Kind::kScalar},
                      {"before", Kind::kInteger, Atom::Scalar(0)},
                      {"dilation", Kind::kInteger, Atom::Scalar(1)}},
       .infer = InferTransform,
       .pattern = Pattern::kReduction,
       .element = [](const Element& at) { return Transformed(at, false); }},
      {.name = "winograd.finish",
       .summary = "Transforms whole tiles along axis 1. Where that is not finite, it gives the "
                  "convolution of `data` by `weight`, whose channels come last, computed directly.",
       .parameters = {TensorParameter("tiles"),
                      TensorParameter("matrix"),
                      TensorParameter("data"),
                      TensorParameter("weight"),
                      {"padding", Kind::kIntegers},
                      {"dilation", Kind::kInteger, Atom::Scalar(1)}},
       .infer = InferFinish,
       .pattern = Pattern::kReduction,
       .element = FinishElement}};
}

}  // namespace limber::compiler
