// Matrix products.

#include <algorithm>
#include <string>

#include "compiler/ir/arith/printer.h"
#include "compiler/ops/common/broadcast.h"
#include "compiler/ops/common/support.h"
#include "compiler/ops/families.h"

namespace limber::compiler {
namespace {

using Kind = Parameter::Kind;

// A vector has no batch, as a matrix has none.
Exprs BatchShape(const Atom& operand) {
  return {operand.shape().begin(), operand.shape().end() - std::min(operand.rank(), 2)};
}

const Expr& RightDepth(const Atom& right) { return right.shape()[std::max(right.rank() - 2, 0)]; }

Type InferMatmul(Builder& builder, const Atoms& arguments) {
  const Atom& left = arguments[0];
  const Atom& right = arguments[1];
  if (left.rank() == 0 || right.rank() == 0) {
    Fail("cannot multiply ", ToString(left.shape()), " by ", ToString(right.shape()),
         ": both need at least one axis");
  }
  if (arguments[2].IsNone()) RequireSameDType(left, right);
  const DType dtype = DTypeOr(arguments[2], left.dtype());
  if (dtype == DType::kBool) Fail("cannot sum products as bool");
  builder.RequireEqual(left.shape().back(), RightDepth(right),
                       "the inner sizes of a matrix product must agree");
  Exprs shape = BroadcastShapes(builder, BatchShape(left), BatchShape(right));
  if (left.rank() > 1) shape.push_back(left.shape()[left.rank() - 2]);
  if (right.rank() > 1) shape.push_back(right.shape().back());
  return Type::Tensor(dtype, builder.analyzer().Simplify(shape));
}

Expr MatmulElement(const Element& element) {
  const Atom& left = element.arguments[0];
  const Atom& right = element.arguments[1];
  const int batch_rank = std::max({left.rank(), right.rank(), 2}) - 2;
  const Exprs& shape = *element.type.dimensions;
  const Exprs batch(shape.begin(), shape.begin() + batch_rank);
  const Expr k = Symbol("k");

  Exprs left_index = BroadcastIndex(BatchShape(left), batch, element.index);
  if (left.rank() > 1) left_index.push_back(element.index[batch_rank]);
  left_index.push_back(k);
  Exprs right_index = BroadcastIndex(BatchShape(right), batch, element.index);
  right_index.push_back(k);
  if (right.rank() > 1) right_index.push_back(element.index.back());

  const DType wide = Widened(*element.type.dtype);
  const Expr a = Cast(wide, element.read(left, left_index));
  const Expr b = Cast(wide, element.read(right, right_index));
  // The depths are equal, and a literal serves the schedule better.
  const Expr& depth = RightDepth(right).AsInteger() ? RightDepth(right) : left.shape().back();
  return Cast(*element.type.dtype, Reduce(ExprKind::kAdd, k, depth, a * b));
}

Atom Linear(Builder& builder, const Atoms& arguments) {
  const Atom& weight = arguments[1];
  if (weight.rank() > 2) Fail("the weight must be a matrix, but is ", ToString(weight.shape()));
  const Atom transposed = builder.Call("permute_dims", {weight});
  const Atom& bias = arguments[2];
  if (bias.IsNone()) return builder.Call("matmul", {arguments[0], transposed, arguments[3]});
  if (arguments[3].IsNone()) RequireSameDType(arguments[0], weight);
  const DType dtype = DTypeOr(arguments[3], weight.dtype());
  if (bias.dtype() != dtype)
    Fail("the bias must have the result's dtype, ", std::string(Name(dtype)));
  const Atom product =
      builder.Call("matmul", {arguments[0], transposed, Atom::OfDType(Widened(dtype))});
  return Converted(builder, builder.Call("add", {product, Widen(builder, bias)}), dtype);
}

Atom Outer(Builder& builder, const Atoms& arguments) {
  if (arguments[0].rank() != 1 || arguments[1].rank() != 1) Fail("needs two vectors");
  return builder.Call("multiply", {AsMatrix(builder, arguments[0], 1), arguments[1]});
}

}  // namespace

Operators LinearAlgebraOperators() {
  const Parameter out_dtype = OptionalParameter("out_dtype", Kind::kDType);
  return {
      {.name = "matmul",
       .summary = "The matrix product, with NumPy's rules for batches and vectors.",
       .parameters = {TensorParameter("x1"), TensorParameter("x2"), out_dtype},
       .infer = InferMatmul,
       .pattern = Pattern::kContraction,
       .element = MatmulElement},
      {.name = "linear",
       .summary = "The product of data and the transposed weight, plus the bias.",
       .parameters = {TensorParameter("data"), TensorParameter("weight"),
                      OptionalParameter("bias", Kind::kTensor), out_dtype},
       .compose = Linear},
      {.name = "outer",
       .summary = "The matrix of every product of an element of x1 and one of x2.",
       .parameters = {TensorParameter("x1"), TensorParameter("x2")},
       .compose = Outer},
  };
}

}  // namespace limber::compiler
