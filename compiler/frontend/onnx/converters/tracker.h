// Follows small integer tensors symbolically.
//
// ONNX has no shape values: an export computes each shape with tensor operators, on the result of
// `Shape`. The tracker evaluates those operators' own index expressions, so it knows no operator
// by name, and follows any that has a meaning.

#ifndef LIMBER_COMPILER_FRONTEND_ONNX_CONVERTERS_TRACKER_H_
#define LIMBER_COMPILER_FRONTEND_ONNX_CONVERTERS_TRACKER_H_

#include <optional>

#include "compiler/ir/graph/builder.h"
#include "compiler/ir/graph/traverse.h"

namespace limber::compiler::onnx {

class Tracker {
 public:
  explicit Tracker(Builder& builder) : builder_(builder) {}

  // The elements of `tensor` in row-major order, if it is small, of integers or bools, and made
  // from constants and sizes alone.
  std::optional<Exprs> Values(const Atom& tensor);

  // `tensor`, or an equal one that needs none of the work behind it: a constant, or one
  // shape_to_tensor. Call it on each new tensor, which also keeps the recursion in `Values`
  // shallow.
  Atom Shortcut(const Atom& tensor);

  // The elements of an integer tensor as int64 expressions. If they aren't tracked, they are read
  // when the program runs.
  Exprs Integers(const Atom& tensor);
  // The same, with a check that none is negative. Each that is read is then just one symbol.
  Exprs Sizes(const Atom& tensor);

 private:
  std::optional<Exprs> Evaluate(const Atom& tensor, int64_t count);
  std::optional<Expr> EvaluateElement(const Binding& binding, const Exprs& index);
  Expr AsIndex(const Expr& value);
  bool IsJoined(const Atom& tensor) const;
  Exprs ReadParts(const Atom& joined, Exprs (Tracker::*read)(const Atom&));
  Atom AsVector(const Atom& tensor);
  Exprs ReadSizes(const Atom& vector);
  Exprs ReadAtRunTime(const Atom& tensor);

  Builder& builder_;
  AtomMap<std::optional<Exprs>> values_;
};

}  // namespace limber::compiler::onnx

#endif  // LIMBER_COMPILER_FRONTEND_ONNX_CONVERTERS_TRACKER_H_
