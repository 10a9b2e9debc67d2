// Axes that may be known only at run time. The rank of every tensor is still fixed, so such an axis
// only chooses among sizes, and a reshape brings what it chooses to a place that is fixed.

#ifndef LIMBER_COMPILER_FRONTEND_ONNX_CONVERTERS_AXES_H_
#define LIMBER_COMPILER_FRONTEND_ONNX_CONVERTERS_AXES_H_

#include "compiler/ir/graph/builder.h"

namespace limber::compiler::onnx {

bool AreLiteral(const Exprs& values);

class ChosenAxes {
 public:
  // Checks that they are distinct axes of a tensor of `rank`. A negative one counts from the end.
  ChosenAxes(Builder& builder, const Exprs& axes, int rank);

  Expr Has(int axis) const;
  // For each axis, the one of `values` that goes with it, or else `otherwise`.
  Exprs Spread(const Exprs& values, const Expr& otherwise) const;
  // `shape` without them.
  Exprs RemovedFrom(const Exprs& shape) const;
  // The shape that has 1 at each of them, and `shape` in the other places.
  Exprs InsertedInto(const Exprs& shape) const;
  // For a single axis: the products of the sizes before it, at it and after it.
  Exprs Around(const Exprs& shape) const;

 private:
  Expr CountBelow(int axis) const;

  Builder& builder_;
  Exprs axes_;
  int rank_;
};

}  // namespace limber::compiler::onnx

#endif  // LIMBER_COMPILER_FRONTEND_ONNX_CONVERTERS_AXES_H_
