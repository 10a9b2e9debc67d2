// The transforms of Winograd's convolution, an axis at a time. The last also mends what the method
// spoils.

#include <limits>

#include "compiler/ops/common/support.h"
#include "compiler/ops/families.h"

namespace limber::compiler {
namespace {

using Kind = Parameter::Kind;

enum TransformArgument : uint8_t { kSource, kMatrix, kAxis, kStep, kLength, kBefore };

// The sum is written out in full.
constexpr int64_t kLargestWindow = 16;

Type InferTransform(Builder& builder, const Atoms& arguments) {
  const Atom& x = arguments[kSource];
  const Atom& matrix = arguments[kMatrix];
  RequireFloat(x);
  RequireSameDType(x, matrix);
  const auto is_small = [](const Expr& size) {
    return size.AsInteger() > 0 && size.AsInteger() <= kLargestWindow;
  };
  if (matrix.rank() != 2 || !is_small(matrix.shape()[0]) || !is_small(matrix.shape()[1]) ||
      !is_small(arguments[kStep].integer()) || !is_small(arguments[kBefore].integer() + 1)) {
    Fail("needs a matrix, a step and a padding that are at most ", kLargestWindow, " long");
  }
  Exprs shape = x.shape();
  shape[NormalizeAxis(arguments[kAxis].integer(), x.rank())] =
      IndexValue(arguments[kLength].scalar());
  return Type::Tensor(x.dtype(), RequireSizes(builder, shape));
}

Expr TransformElement(const Element& at) {
  const Atom& x = at.arguments[kSource];
  const Atom& matrix = at.arguments[kMatrix];
  const int axis = NormalizeAxis(at.arguments[kAxis].integer(), x.rank());
  const Expr& rows = matrix.shape()[0];
  const Expr start = FloorDivide(at.index[axis], rows) * at.arguments[kStep].integer() -
                     at.arguments[kBefore].integer();
  Analyzer analyzer;
  if (at.index[axis].Is(ExprKind::kVariable))
    analyzer.BindLoop(at.index[axis], (*at.type.dimensions)[axis]);
  Expr total = Real(x.dtype(), 0);
  Exprs index = at.index;
  for (int64_t tap = 0; tap < matrix.shape()[1]->integer; ++tap) {
    index[axis] = start + tap;
    const Expr is_inside = analyzer.Simplify(IsWithin(index[axis], x.shape()[axis]));
    const Expr value = ValueOr(is_inside, at.read(x, index), Real(x.dtype(), 0));
    const Expr factor = at.read(matrix, {FloorModulo(at.index[axis], rows), tap});
    total = tap == 0 ? factor * value : Apply(ExprKind::kFma, {factor, value, total});
  }
  return total;
}

// The arguments of the transform, and of the convolution, that `winograd.finish` stands for.
Atoms LastTransform(const Atoms& arguments, const Exprs& shape) {
  const Atom& matrix = arguments[1];
  return {arguments[0],           matrix,         Atom::Scalar(1), Atom::Scalar(matrix.shape()[1]),
          Atom::Scalar(shape[1]), Atom::Scalar(0)};
}

Atoms DirectConvolution(const Atoms& arguments) {
  const Atom ones = Atom::Integers({1, 1});
  return {arguments[2],         arguments[3],         ones,   arguments[4], ones, Atom::Scalar(1),
          Atom::String("NHWC"), Atom::String("HWIO"), Atom(), Atom()};
}

Type InferFinish(Builder& builder, const Atoms& arguments) {
  if (arguments[0].rank() != 4 || arguments[1].rank() != 2) Fail("needs an image and a matrix");
  RequireSameDType(arguments[0], arguments[2]);
  Type type = FindOperator("nn.conv2d")->infer(builder, DirectConvolution(arguments));
  const Exprs& shape = *type.dimensions;
  const Exprs transformed = *InferTransform(builder, LastTransform(arguments, shape)).dimensions;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    builder.RequireEqual(transformed[axis], shape[axis], "the tiles must fit the convolution");
  }
  return type;
}

// A NaN or an infinity in a window, or an overflow in a transform, leaves no result that reads it
// finite. So a finite result is right.
Expr FinishElement(const Element& at) {
  const Expr fast = TransformElement(
      {LastTransform(at.arguments, *at.type.dimensions), at.type, at.index, at.read});
  const Expr direct = FindOperator("nn.conv2d")
                          ->element({DirectConvolution(at.arguments), at.type, at.index, at.read});
  const Expr infinity = Real(fast->dtype, std::numeric_limits<double>::infinity());
  return IfThenElse(Less(Apply(ExprKind::kAbs, {fast}), infinity), fast, direct);
}

}  // namespace

Operators WinogradOperators() {
  return {
      {.name = "winograd.transform",
       .summary = "Multiplies windows of an axis, a step apart, by a matrix, and gives the first "
                  "`length` results. The first window starts `before` the data, which has zeros "
                  "around it.",
       .parameters = {TensorParameter("data"),
                      TensorParameter("matrix"),
                      {"axis", Kind::kInteger},
                      {"step", Kind::kInteger},
                      {"length", Kind::kScalar},
                      {"before", Kind::kInteger, Atom::Scalar(0)}},
       .infer = InferTransform,
       .pattern = Pattern::kReduction,
       .element = TransformElement},
      {.name = "winograd.finish",
       .summary = "Transforms whole tiles along axis 1. Where that is not finite, it gives the "
                  "convolution of `data` in NHWC by `weight` in HWIO, computed directly.",
       .parameters = {TensorParameter("tiles"),
                      TensorParameter("matrix"),
                      TensorParameter("data"),
                      TensorParameter("weight"),
                      {"padding", Kind::kIntegers}},
       .infer = InferFinish,
       .pattern = Pattern::kReduction,
       .element = FinishElement}};
}

}  // namespace limber::compiler
