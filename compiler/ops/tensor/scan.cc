// Running sums and products.

#include <functional>
#include <string>
#include <utility>

#include "compiler/ir/loop/long_sum.h"
#include "compiler/ops/common/loops.h"
#include "compiler/ops/common/support.h"
#include "compiler/ops/families.h"

namespace limber::compiler {
namespace {

using Kind = Parameter::Kind;

Type InferScan(ExprKind combiner, Builder& builder, const Atoms& arguments) {
  const Atom& data = arguments[0];
  const DType dtype = DTypeOr(arguments[2], data.dtype());
  if (dtype == DType::kBool && combiner == ExprKind::kAdd)
    Fail("cannot accumulate as bool; give an integer dtype");
  if (arguments[1].IsNone()) {
    return Type::Tensor(dtype, {builder.analyzer().Simplify(Product(data.shape()))});
  }
  NormalizeAxis(arguments[1].integer(), data.rank());
  return Type::Tensor(dtype, data.shape());
}

Body ScanBody(ExprKind combiner, const Loops& loops) {
  const Atom& data = loops.arguments[0];
  const bool is_flat = loops.arguments[1].IsNone();
  const Exprs index = Counters(data.shape());
  Axes across = AxesOver(index, data.shape());
  Axes along;
  if (is_flat) {
    std::swap(across, along);
  } else {
    along = {Extract(across, NormalizeAxis(loops.arguments[1].integer(), data.rank()))};
  }

  const DType dtype = loops.result->dtype;
  if (combiner == ExprKind::kMultiply) combiner = Multiplication(dtype);
  const Expr total = Load(MakeBuffer("total", Widened(dtype), {1}), {0});
  const Expr term = Cast(total->dtype, Cast(dtype, loops.read(data, index)));
  const Expr target =
      Load(loops.result, is_flat ? Exprs{FlattenIndex(index, data.shape())} : index);
  Body row = {{Allocate{total->buffer}}, {Store{total, Identity(combiner, total->dtype)}}};
  Body step = {{Store{total, Apply(combiner, {total, term})}}};
  Expr so_far = total;
  const Expr position = is_flat ? target[0] : along[0].variable;
  const Expr length = is_flat ? Product(data.shape()) : along[0].extent;
  if (IsFloatSum(combiner, dtype) && !Analyzer().CanProve(LessEqual(length, kTermsInBlock))) {
    const LongSum sum = {Load(MakeBuffer("high", total->dtype, {1}), {0}), total};
    Append(row, {{Allocate{sum.high->buffer}}, {Store{sum.high, Real(total->dtype, 0)}}});
    step.push_back({If{EndsBlock(position), Carry(sum)}});
    so_far = sum.high + sum.low;
  }
  const bool is_exclusive = loops.arguments[3].boolean();
  step.insert(is_exclusive ? step.begin() : step.end(), {Store{target, Cast(dtype, so_far)}});
  Append(row, ForEach(along, std::move(step)));
  return Guarded(IsNonEmpty(along), ForEach(across, std::move(row)));
}

Operator Scan(std::string name, std::string summary, ExprKind combiner) {
  return {.name = std::move(name),
          .summary = std::move(summary),
          .parameters = {TensorParameter("data"),
                         OptionalParameter("axis", Kind::kInteger),
                         OptionalParameter("dtype", Kind::kDType),
                         {"exclusive", Kind::kBool, Atom::Bool(false)}},
          .infer = std::bind_front(InferScan, combiner),
          .body = [combiner](const Loops& loops) { return ScanBody(combiner, loops); }};
}

}  // namespace

Operators ScanOperators() {
  return {
      Scan("cumsum", "Running sums along an axis, or over the flattened data.", ExprKind::kAdd),
      Scan("cumprod", "Running products along an axis, or over the flattened data.",
           ExprKind::kMultiply),
  };
}

}  // namespace limber::compiler
