// ONNX's operators that find or rank elements. Some give sizes that depend on the data.

#include "compiler/frontend/onnx/converters/converter.h"
#include "compiler/ops/common/support.h"

namespace limber::compiler::onnx {
namespace {

// A row of indices for each axis.
Atom PositionsOfNonZero(NodeView& node, const Atom& x) {
  Builder& builder = node.builder();
  const Atom found = node.Call("nonzero", {x.rank() == 0 ? Reshape(builder, x, {1}) : x});
  return builder.MatchCast(
      found, Type::Tensor(DType::kInt64, {std::max(x.rank(), 1), builder.NewSymbol("found")}));
}

Atom NonZero(NodeView& node) {
  const Atom positions = PositionsOfNonZero(node, node.Input(0));
  if (node.Input(0).rank() > 0) return positions;
  return node.Call("zeros", {Atom::Shape({0, positions.shape()[1]}), Atom::OfDType(DType::kInt64)});
}

Atom Compress(NodeView& node) {
  if (node.Input(1).rank() != 1) Fail("the condition must be a vector");
  const Atom positions = node.Call("flatten", {PositionsOfNonZero(node, node.Input(1))});
  const std::optional<Atom> axis = node.FindAttribute("axis", Atom::Kind::kScalar);
  return node.Call("take", {axis ? node.Input(0) : node.Call("flatten", {node.Input(0)}), positions,
                            axis.value_or(Atom::Scalar(0))});
}

Atom Unique(NodeView& node) {
  Builder& builder = node.builder();
  const Atom& x = node.Input(0);
  const Atom axis = node.FindAttribute("axis", Atom::Kind::kScalar).value_or(Atom());
  const Atom yes = Atom::Bool(true);
  const Atom found =
      node.Call("unique", {x, Atom::Bool(node.Flag("sorted", true)), yes, yes, yes, axis});
  const Expr count = builder.NewSymbol("distinct");
  Exprs shape = axis.IsNone() ? Exprs{count} : x.shape();
  if (!axis.IsNone()) shape[NormalizeAxis(axis.integer(), x.rank())] = count;
  const Type per_value = Type::Tensor(DType::kInt64, {count});
  return Atom::Tuple({builder.MatchCast(builder.Field(found, 0), Type::Tensor(x.dtype(), shape)),
                      builder.MatchCast(builder.Field(found, 1), per_value),
                      builder.Field(found, 2),
                      builder.MatchCast(builder.Field(found, 3), per_value)});
}

Atom TopK(NodeView& node) {
  const Atom& x = node.Input(0);
  const int axis = NormalizeAxis(node.Int("axis", -1), x.rank());
  const Expr k = node.opset() < 10 ? Expr(node.Int("k")) : node.InputInteger(1);
  node.Ignore("sorted");  // Sorted is one of the orders that are allowed without it.
  node.builder().Require(And(LessEqual(0, k), LessEqual(k, x.shape()[axis])),
                         "k is {0}, but the axis has {1} elements", k, x.shape()[axis]);
  const Atom order =
      node.Call("argsort", {x, Atom::Scalar(axis), Atom::Bool(node.Flag("largest", true)),
                            Atom::OfDType(DType::kInt64)});
  const Atom first =
      node.Call("strided_slice", {order, Atom::Scalar(axis), Atom::Scalar(0), Atom::Scalar(k)});
  return Atom::Tuple({node.Call("gather_elements", {x, first, Atom::Scalar(axis)}), first});
}

// Before opset 13, the axis and all after it count as one.
Atom Hardmax(NodeView& node) {
  Builder& builder = node.builder();
  const Atom& given = node.Input(0);
  const bool flattens = node.opset() < 13;
  const int named = NormalizeAxis(node.Int("axis", flattens ? 1 : -1), given.rank());
  const Atom x = flattens ? AsMatrix(builder, given, named) : given;
  const int axis = flattens ? 1 : named;
  const Atom best = node.Call("argmax", {x, Atom::Scalar(axis), Atom::Bool(true)});
  const Atom is_best = node.Call("equal", {PositionsAlong(builder, x.shape(), axis), best});
  return Reshape(builder, Converted(builder, is_best, x.dtype()), given.shape());
}

}  // namespace

Converters SearchingConverters() {
  return {{"NonZero", NonZero},
          {"Compress", Compress},
          {"Unique", Unique},
          {"TopK", TopK},
          {"Hardmax", Hardmax}};
}

}  // namespace limber::compiler::onnx
