// Sorting, and the order statistics. All are composed from one bottom-up merge sort of positions,
// which is stable, takes O(n log n) steps whatever the data, and ranks NaN above every number.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

#include "compiler/ops/common/loops.h"
#include "compiler/ops/common/support.h"
#include "compiler/ops/families.h"

namespace limber::compiler {
namespace {

using Kind = Parameter::Kind;

Type InferMergeSort(Builder& builder, const Atoms& arguments) {
  Exprs shape = arguments[0].shape();
  Expr& size = shape[NormalizeAxis(arguments[1].integer(), arguments[0].rank())];
  size = builder.analyzer().Simplify(size * 2);
  return Type::Tensor(DType::kInt64, shape);
}

Expr IsBelow(const Expr& a, const Expr& b) {
  if (!IsFloat(a->dtype)) return Less(a, b);
  return Or(Less(a, b), And(Equal(a, a), NotEqual(b, b)));
}

// A row of the result has two halves. Each pass merges pairs of runs from one into the other, and
// the last pass writes the first half.
class MergeSort {
 public:
  explicit MergeSort(const Loops& loops)
      : loops_(loops),
        data_(loops.arguments[0]),
        axis_(NormalizeAxis(loops.arguments[1].integer(), data_.rank())),
        size_(data_.shape()[axis_]),
        index_(Counters(data_.shape())) {}

  Body Build() const {
    Axes rows = AxesOver(index_, data_.shape());
    const Axis along = Extract(rows, axis_);
    // A literal lets constant folding estimate the work.
    const Expr passes = size_.AsInteger() ? PassCount() : Variable("passes", DType::kInt64);
    const Expr pass = Symbol("level");
    Body row = ForEach({along}, {{Store{Slot(passes, along.variable), along.variable}}});
    row.push_back({For{pass, passes, Pass(Apply(ExprKind::kShiftLeft, {1, pass}), passes - pass)}});
    Body body = Guarded(IsNonEmpty({along}), ForEach(rows, std::move(row)));
    if (!size_.AsInteger()) body.insert(body.begin(), {Let{passes, PassCount()}});
    return body;
  }

 private:
  Expr PassCount() const {
    if (const auto size = size_.AsInteger()) {
      return std::bit_width(static_cast<uint64_t>(std::max<int64_t>(*size, 1) - 1));
    }
    const Expr bit = Symbol("bit");
    const Expr is_needed = Less(Apply(ExprKind::kShiftLeft, {1, bit}), size_);
    return Reduce(ExprKind::kAdd, bit, 63, Cast(DType::kInt64, is_needed));
  }

  Exprs At(const Expr& position) const {
    Exprs index = index_;
    index[axis_] = position;
    return index;
  }

  Expr Slot(const Expr& passes_left, const Expr& position) const {
    return Load(loops_.result, At(FloorModulo(passes_left, 2) * size_ + position));
  }

  Expr Precedes(const Expr& first_position, const Expr& second_position) const {
    const Expr a = loops_.read(data_, At(first_position));
    const Expr b = loops_.read(data_, At(second_position));
    return loops_.arguments[2].boolean() ? IsBelow(b, a) : IsBelow(a, b);
  }

  Body Pass(const Expr& width, const Expr& passes_left) const {
    const Expr pair = Symbol("pair");
    const Expr step = Symbol("step");
    const Expr begin = pair * width * 2;
    const Expr middle = Min(begin + width, size_);
    const Expr end = Min(begin + width * 2, size_);
    const Expr cursor = Load(MakeBuffer("cursor", DType::kInt64, {1}), {0});

    const Expr left = Variable("left", DType::kInt64);
    const Expr right = Variable("right", DType::kInt64);
    const Expr takes_right = Variable("takes_right", DType::kBool);
    const Expr choice =
        IfThenElse(And(Less(left, middle), Less(right, end)),
                   Precedes(Slot(passes_left, right), Slot(passes_left, left)), Less(right, end));
    Body merge = {{Let{left, cursor}},
                  {Let{right, middle + step - (left - begin)}},
                  {Let{takes_right, choice}},
                  {Store{Slot(passes_left - 1, begin + step),
                         Slot(passes_left, Select(takes_right, right, left))}},
                  {Store{cursor, Select(takes_right, left, left + 1)}}};
    return ForEach({{pair, FloorDivide(size_ - 1, width * 2) + 1}},
                   {{Allocate{cursor->buffer}},
                    {Store{cursor, begin}},
                    {For{step, end - begin, std::move(merge)}}});
  }

  const Loops& loops_;
  Atom data_;
  int axis_;
  Expr size_;
  Exprs index_;
};

// The entries from `begin` on of an axis that is known to hold `count` more.
Atom Entries(Builder& builder, const Atom& x, int axis, const Expr& begin, const Expr& count) {
  const Atom positions = builder.Call("add", {builder.Call("arange", {Atom::Scalar(count)}),
                                              ScalarTensor(builder, begin, DType::kInt64)});
  return builder.Call("take", {x, positions, Atom::Scalar(axis)});
}

Atom Order(Builder& builder, const Atom& x, int axis, bool is_descending) {
  return builder.Call("merge_sort", {x, Atom::Scalar(axis), Atom::Bool(is_descending)});
}

Atom ValuesAt(Builder& builder, const Atom& x, const Atom& positions, int axis) {
  return builder.Call("gather_elements", {x, positions, Atom::Scalar(axis)});
}

Atom Argsort(Builder& builder, const Atoms& arguments) {
  const Atom& x = arguments[0];
  const int axis = NormalizeAxis(arguments[1].integer(), x.rank());
  const Atom order = Order(builder, x, axis, arguments[2].boolean());
  return Converted(builder, Entries(builder, order, axis, 0, x.shape()[axis]),
                   DTypeOr(arguments[3], DType::kInt32));
}

Atom Sort(Builder& builder, Atoms arguments) {
  arguments.push_back(Atom::OfDType(DType::kInt64));
  return ValuesAt(builder, arguments[0], Argsort(builder, arguments),
                  static_cast<int>(arguments[1].integer()));
}

Atom TopK(Builder& builder, const Atoms& arguments) {
  const Atom& x = arguments[0];
  const int axis = NormalizeAxis(arguments[2].integer(), x.rank());
  const Expr& size = x.shape()[axis];
  const Expr count = arguments[1].integer() < 1 ? size : arguments[1].scalar();
  builder.Require(LessEqual(count, size), "k is {0}, but the axis has only {1} elements", count,
                  size);
  const int wanted = Choice(arguments[3], "ret_type", {"values", "indices", "both"});
  const Atom positions =
      Entries(builder, Order(builder, x, axis, arguments[4].boolean()), axis, 0, count);
  const Atoms both = {ValuesAt(builder, x, positions, axis),
                      Converted(builder, positions, DTypeOr(arguments[5], DType::kInt32))};
  return wanted == 2 ? Atom::Tuple(both) : both[wanted];
}

Atom Median(Builder& builder, const Atoms& arguments) {
  const Atom& data = arguments[0];
  const std::vector<int> axes = NormalizeAxes(arguments[1], data.rank());
  std::vector<int64_t> permutation;
  Exprs rows_shape;
  Expr size = 1;
  for (int axis = 0; axis < data.rank(); ++axis) {
    if (HasAxis(axes, axis)) {
      size = builder.analyzer().Simplify(size * data.shape()[axis]);
    } else {
      permutation.push_back(axis);
      rows_shape.push_back(data.shape()[axis]);
    }
  }
  builder.Require(Less(0, size), "an empty axis has no median");
  permutation.insert(permutation.end(), axes.begin(), axes.end());
  const Atom rows =
      Reshape(builder, builder.Call("permute_dims", {data, Atom::Integers(permutation)}),
              {Product(rows_shape), size});

  const Atom order = Order(builder, rows, 1, false);
  Atom positions = Entries(builder, order, 1, FloorDivide(size - 1, 2), 1);
  if (IsFloat(data.dtype())) {
    const Atom last = Entries(builder, order, 1, size - 1, 1);
    const Atom has_nan = builder.Call("isnan", {ValuesAt(builder, rows, last, 1)});
    positions = builder.Call("where", {has_nan, last, positions});
  }
  const Exprs shape = ReducedShape(data, arguments[1], arguments[2].boolean());
  Atom values = Reshape(builder, ValuesAt(builder, rows, positions, 1), shape);
  if (arguments[1].IsNone() || axes.size() != 1) return values;
  return Atom::Tuple({values, Reshape(builder, positions, shape)});
}

}  // namespace

Operators SortingOperators() {
  const Parameter x = TensorParameter("x");
  const Parameter data = TensorParameter("data");
  const Parameter descending = {"descending", Kind::kBool, Atom::Bool(false)};
  const Parameter dtype = {"dtype", Kind::kDType, Atom::OfDType(DType::kInt32)};
  return {
      {.name = "sort",
       .summary = "Sorts along an axis. NaN ranks above every number.",
       .parameters = {x, AxisParameter(-1), descending},
       .compose = Sort},
      {.name = "argsort",
       .summary = "The positions that sort an axis. Equal elements keep their order.",
       .parameters = {data, AxisParameter(-1), descending, dtype},
       .compose = Argsort},
      {.name = "topk",
       .summary = "The first k elements in sorted order, or all if k < 1. ret_type is values, "
                  "indices or both.",
       .parameters = {data,
                      {"k", Kind::kInteger, Atom::Scalar(1)},
                      AxisParameter(-1),
                      StringParameter("ret_type", "both"),
                      {"largest", Kind::kBool, Atom::Bool(true)},
                      dtype},
       .compose = TopK},
      {.name = "median",
       .summary = "The middle element, the lower of two, or NaN if there is one. Given exactly one "
                  "axis, it also returns the positions.",
       .parameters = {x,
                      OptionalParameter("axis", Kind::kIntegers),
                      {"keepdims", Kind::kBool, Atom::Bool(false)}},
       .compose = Median},
      {.name = "merge_sort",
       .summary = "The positions that sort an axis, followed along it by as much scratch space.",
       .parameters = {x, AxisParameter(-1), descending},
       .infer = InferMergeSort,
       .body = [](const Loops& loops) { return MergeSort(loops).Build(); }},
  };
}

}  // namespace limber::compiler
