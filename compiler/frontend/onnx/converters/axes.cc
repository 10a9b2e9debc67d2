// Each answer is a choice among sizes, which folds away when the axes are literals.

#include "compiler/frontend/onnx/converters/axes.h"

#include <algorithm>

#include "compiler/ops/common/support.h"
#include "limber/value.h"

namespace limber::compiler::onnx {

bool AreLiteral(const Exprs& values) {
  return std::ranges::all_of(values,
                             [](const Expr& value) { return value.AsInteger().has_value(); });
}

ChosenAxes::ChosenAxes(Builder& builder, const Exprs& axes, int rank)
    : builder_(builder), rank_(rank) {
  if (rank > kMaxRank) Fail("ranks above ", kMaxRank, " are not supported");
  if (std::ssize(axes) > rank) Fail("got ", axes.size(), " axes for rank ", rank);
  for (const Expr& axis : axes) {
    builder.Require(And(LessEqual(-rank, axis), Less(axis, rank)),
                    "axis {0} is out of range for rank {1}", axis, rank);
    const Expr normalized = Simplify(FloorModulo(axis, rank));
    for (const Expr& earlier : axes_)
      builder.Require(NotEqual(earlier, normalized), "axis {0} is given twice", normalized);
    axes_.push_back(normalized);
  }
}

Expr ChosenAxes::Has(int axis) const {
  Expr has = Boolean(false);
  for (const Expr& chosen : axes_) has = Or(has, Equal(chosen, axis));
  return Simplify(has);
}

Expr ChosenAxes::CountBelow(int axis) const {
  Expr count = 0;
  for (const Expr& chosen : axes_) count = count + Select(Less(chosen, axis), 1, 0);
  return count;
}

Exprs ChosenAxes::Spread(const Exprs& values, const Expr& otherwise) const {
  if (values.size() != axes_.size())
    Fail("got ", values.size(), " values for ", axes_.size(), " axes");
  Exprs spread(rank_, otherwise);
  for (int axis = 0; axis < rank_; ++axis) {
    for (size_t i = 0; i < axes_.size(); ++i)
      spread[axis] = Select(Equal(axes_[i], axis), values[i], spread[axis]);
  }
  return builder_.analyzer().Simplify(spread);
}

Exprs ChosenAxes::RemovedFrom(const Exprs& shape) const {
  const int count = static_cast<int>(axes_.size());
  Exprs kept(shape.begin(), shape.end() - count);
  for (int place = 0; place < std::ssize(kept); ++place) {
    for (int axis = place + 1; axis <= place + count; ++axis) {
      kept[place] = Select(And(Not(Has(axis)), Equal(CountBelow(axis), axis - place)), shape[axis],
                           kept[place]);
    }
  }
  return builder_.analyzer().Simplify(kept);
}

Exprs ChosenAxes::InsertedInto(const Exprs& shape) const {
  Exprs widened(rank_, Expr(1));
  for (int axis = 0; axis < rank_ && !shape.empty(); ++axis) {
    widened[axis] = Select(Has(axis), 1, SelectAt(shape, axis - CountBelow(axis)));
  }
  return builder_.analyzer().Simplify(widened);
}

Exprs ChosenAxes::Around(const Exprs& shape) const {
  Exprs before;
  Exprs after;
  for (int axis = 0; axis < rank_; ++axis) {
    before.push_back(Select(Less(axis, axes_[0]), shape[axis], 1));
    after.push_back(Select(Less(axes_[0], axis), shape[axis], 1));
  }
  return builder_.analyzer().Simplify(
      Exprs{Product(before), SelectAt(shape, axes_[0]), Product(after)});
}

}  // namespace limber::compiler::onnx
