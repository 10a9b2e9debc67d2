// Slices, with bounds that are symbolic or that are read from tensors.

#include <algorithm>
#include <utility>

#include "compiler/ir/arith/printer.h"
#include "compiler/ops/common/support.h"
#include "compiler/ops/families.h"

namespace limber::compiler {
namespace {

using Kind = Parameter::Kind;

// One axis of a slice, as in Python.
class AxisSlice {
 public:
  AxisSlice(const Analyzer& analyzer, Expr size, const Expr& begin, const Expr& end,
            const Expr& step)
      : analyzer_(analyzer),
        size_(std::move(size)),
        begin_(Bounded(begin)),
        end_(Bounded(end)),
        step_(Bounded(step)) {
    // Any longer step also takes one element, and would overflow the strides of kernels.
    if (!IsNear(step_)) step_ = analyzer_.Simplify(Max(Min(step_, size_ + 1), -size_ - 1));
  }

  const Expr& step() const { return step_; }

  // Means nothing if the slice is empty.
  Expr First() const {
    return analyzer_.Simplify(
        Select(Less(0, step_), Low(begin_, 0, size_), High(begin_, -1, size_ - 1)));
  }

  Expr Length() const {
    const Expr forward = High(end_, 0, size_) - Low(begin_, 0, size_);
    const Expr backward = High(begin_, -1, size_ - 1) - Low(end_, -1, size_ - 1);
    const Expr distance = analyzer_.Simplify(Select(Less(0, step_), forward, backward));
    const Expr stride = analyzer_.Simplify(Max(Max(step_, -step_), 1));
    return analyzer_.Simplify(CeilDivide(AtLeastZero(distance), stride));
  }

 private:
  static Expr Bounded(const Expr& bound) {
    const Expr value = IndexValue(bound);
    const auto literal = value.AsInteger();
    return literal ? Expr(std::clamp(*literal, -kBeyondAnySize, kBeyondAnySize)) : value;
  }

  // A slice of a slice has a size of the form max(n - c, 0). Where the distance is at most that
  // size, the inner clamp adds nothing to the outer one.
  Expr AtLeastZero(const Expr& distance) const {
    for (const int side : {0, 1}) {
      if (!size_.Is(ExprKind::kMax) || !size_[side].IsLiteral(0)) continue;
      const auto change = analyzer_.Simplify(distance - size_).AsInteger();
      if (change && *change <= 0) return Max(size_[1 - side] + *change, 0);
    }
    return Max(distance, 0);
  }

  // The two ends of the range. One that passes the other makes the slice empty anyway, so a literal
  // is clamped on its own side only. Anything else is clamped on both, lest the distance overflow.
  Expr Low(const Expr& bound, const Expr& lowest, const Expr& highest) const {
    return IsNear(bound) && bound->integer >= 0 ? bound : Clamped(bound, lowest, highest);
  }
  Expr High(const Expr& bound, const Expr& lowest, const Expr& highest) const {
    return IsNear(bound) && bound->integer < 0 ? bound + size_ : Clamped(bound, lowest, highest);
  }
  static bool IsNear(const Expr& bound) {
    return bound.AsInteger() > -kBeyondAnySize && bound.AsInteger() < kBeyondAnySize;
  }

  Expr Clamped(const Expr& bound, const Expr& lowest, const Expr& highest) const {
    if (bound.IsLiteral(kBeyondAnySize)) return highest;
    if (bound.IsLiteral(-kBeyondAnySize)) return lowest;
    if (analyzer_.CanProve(LessEqual(0, bound))) return Min(bound, highest);
    if (analyzer_.CanProve(Less(bound, 0))) return Max(bound + size_, lowest);
    return Min(Max(bound + Select(Less(bound, 0), size_, 0), lowest), highest);
  }

  const Analyzer& analyzer_;
  Expr size_;
  Expr begin_;
  Expr end_;
  Expr step_;
};

AxisSlice GivenSlice(const Analyzer& analyzer, const Atoms& arguments, size_t position, int axis) {
  const auto given = [&](int argument) { return arguments[argument].fields()[position].scalar(); };
  return {analyzer, arguments[0].shape()[axis], given(2), given(3),
          arguments[4].IsNone() ? 1 : given(4)};
}

Type InferStridedSlice(Builder& builder, const Atoms& arguments) {
  const Atom& x = arguments[0];
  const std::vector<int> axes = NormalizeAxes(arguments[1], x.rank());
  for (const Atom& bounds : {arguments[2], arguments[3], arguments[4]}) {
    if (!bounds.IsNone() && bounds.fields().size() != axes.size()) {
      Fail("got ", bounds.fields().size(), " bounds or strides for ", axes.size(), " axes");
    }
  }
  Exprs shape = x.shape();
  for (size_t i = 0; i < axes.size(); ++i) {
    const AxisSlice slice = GivenSlice(builder.analyzer(), arguments, i, axes[i]);
    shape[axes[i]] = slice.Length();
    builder.Require(NotEqual(slice.step(), 0), "the step of a slice cannot be 0");
  }
  return Type::Tensor(x.dtype(), builder.analyzer().Simplify(shape));
}

Expr StridedSliceElement(const Element& element) {
  const Atom& x = element.arguments[0];
  const std::vector<int> axes = NormalizeAxes(element.arguments[1], x.rank());
  const Analyzer analyzer;
  Exprs index = element.index;
  for (size_t i = 0; i < axes.size(); ++i) {
    const AxisSlice slice = GivenSlice(analyzer, element.arguments, i, axes[i]);
    index[axes[i]] = slice.First() + index[axes[i]] * slice.step();
  }
  return element.read(x, index);
}

Type InferSliceBounds(Builder& builder, const Atoms& arguments) {
  const int rank = arguments[0].rank();
  for (const Atom& bounds : {arguments[1], arguments[2], arguments[3]}) {
    RequireIndices(bounds);
    if (bounds.rank() != 1) Fail("expected a vector of bounds, but got ", ToString(bounds.shape()));
    builder.RequireEqual(bounds.shape()[0], rank, "each axis must have one bound and one stride");
  }
  return Type::Tensor(DType::kInt64, {3, rank});
}

Body SliceBoundsBody(const Loops& loops) {
  const Exprs& shape = loops.arguments[0].shape();
  const Analyzer analyzer;
  Body body;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const auto given = [&](int argument, const char* name) {
      const Expr value = loops.read(loops.arguments[argument], {axis});
      // By way of a float, the largest unsigned values saturate.
      const Expr index =
          Cast(DType::kInt64, IsSigned(value->dtype) ? value : Cast(DType::kFloat64, value));
      Expr variable = Variable(name, DType::kInt64);
      body.push_back({Let{variable, Min(Max(index, -kBeyondAnySize), kBeyondAnySize)}});
      return variable;
    };
    const AxisSlice slice{analyzer, shape[axis], given(1, "begin"), given(2, "end"),
                          given(3, "step")};
    body.push_back({Assert{NotEqual(slice.step(), 0), axis, 0,
                           "the step of a slice cannot be 0, but is on axis {0}"}});
    const Exprs results = {slice.First(), slice.step(), slice.Length()};
    for (size_t row = 0; row < results.size(); ++row) {
      body.push_back({Store{Load(loops.result, {row, axis}), results[row]}});
    }
  }
  return body;
}

Atom DynamicStridedSlice(Builder& builder, Atoms arguments) {
  Atom x = std::exchange(arguments[0], Atom::Shape(arguments[0].shape()));
  const Atom bounds = builder.Call("slice_bounds", arguments);
  const auto entry = [&](const Atom& table, int position) {
    return builder.Call("take",
                        {table, ScalarTensor(builder, position, DType::kInt64), Atom::Scalar(0)});
  };
  const Exprs shape =
      builder.WithSymbols(builder.Call("tensor_to_shape", {entry(bounds, 2)})).shape();
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Atom counts = builder.Call("arange", {Atom::Scalar(shape[axis])});
    const Atom positions = builder.Call(
        "ewise_fma", {counts, entry(entry(bounds, 1), axis), entry(entry(bounds, 0), axis)});
    x = builder.Call("take", {x, positions, Atom::Scalar(axis)});
  }
  return x;
}

}  // namespace

Operators SlicingOperators() {
  const Parameter x = TensorParameter("x");
  const Parameter begin = TensorParameter("begin");
  const Parameter end = TensorParameter("end");
  const Parameter strides = TensorParameter("strides");
  return {
      {.name = "strided_slice",
       .summary = "Slices as Python does. Bounds are clamped even with assume_inbound.",
       .parameters = {x,
                      {"axes", Kind::kIntegers},
                      {"begin", Kind::kScalars},
                      {"end", Kind::kScalars},
                      OptionalParameter("strides", Kind::kScalars),
                      {"assume_inbound", Kind::kBool, Atom::Bool(false)}},
       .infer = InferStridedSlice,
       .pattern = Pattern::kMovement,
       .element = StridedSliceElement},
      {.name = "dynamic_strided_slice",
       .summary = "Slices every axis as Python does, by bounds and strides that are in tensors.",
       .parameters = {x, begin, end, strides},
       .compose = DynamicStridedSlice},
      {.name = "slice_bounds",
       .summary = "For a slice of each axis of a shape: a row of first positions, one of steps and "
                  "one of lengths.",
       .parameters = {{"shape", Kind::kShape}, begin, end, strides},
       .infer = InferSliceBounds,
       .body = SliceBoundsBody},
  };
}

}  // namespace limber::compiler
