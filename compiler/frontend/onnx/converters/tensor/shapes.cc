// ONNX's operators that read a shape, or rearrange a tensor into another.

#include <algorithm>

#include "compiler/frontend/onnx/converters/axes.h"
#include "compiler/frontend/onnx/converters/converter.h"
#include "compiler/ir/arith/polynomial.h"
#include "compiler/ops/common/broadcast.h"
#include "compiler/ops/common/support.h"
#include "compiler/ops/tensor/reshape.h"
#include "vm/format/builtin_names.h"

namespace limber::compiler::onnx {
namespace {

Atom Shape(NodeView& node) {
  const Exprs& shape = node.Input(0).shape();
  const int64_t rank = std::ssize(shape);
  const auto bound = [&](int64_t given) {
    return std::clamp<int64_t>(given < 0 ? given + rank : given, 0, rank);
  };
  const int64_t start = bound(node.Int("start", 0));
  const int64_t end = std::max(start, bound(node.Int("end", rank)));
  return node.Call("shape_to_tensor",
                   {Atom::Shape(Exprs(shape.begin() + start, shape.begin() + end))});
}

Atom Size(NodeView& node) {
  return ScalarTensor(node.builder(), Simplify(Product(node.Input(0).shape())), DType::kInt64);
}

// Whether `value` is surely 0 whenever `size` is, since it is a multiple of a fraction of that.
bool VanishesWith(const Expr& value, const Expr& size) {
  try {
    const Polynomial divisor(size);
    if (divisor.AsConstant()) return false;
    const Polynomial scaled = Polynomial(value) * divisor.terms().begin()->second;
    return scaled.DivideBy(divisor).second.AsConstant() == 0;
  } catch (const Polynomial::TooLarge&) {
    return false;
  }
}

// What `size` stands for at `axis` of the target, given that a 0 copies the input's size.
//
// A choice between two sizes spreads to every later shape, and keeps a transformer's attention from
// being fused. So the usual path assumes that it is not needed, where only an empty input needs it.
Expr CopyingZero(NodeView& node, int axis, const Expr& size) {
  Builder& builder = node.builder();
  const Exprs& source = node.Input(0).shape();
  if (builder.analyzer().CanProve(NotEqual(size, 0))) return size;
  if (axis >= std::ssize(source)) {
    builder.Require(NotEqual(size, 0),
                    absl::StrCat("the 0 at position ", axis, " has no size to copy"));
    return size;
  }
  const Expr copied = builder.analyzer().Simplify(source[axis]);
  if (VanishesWith(copied, size)) return size;
  const bool is_assumed = VanishesWith(Simplify(Product(source)), size) &&
                          node.TryAssuming(Or(NotEqual(size, 0), Equal(copied, 0)));
  return is_assumed ? size : Select(Equal(size, 0), copied, size);
}

// Replaces a -1, wherever it turns out to be, by the size that the others leave.
void InferMissingSize(Builder& builder, const Exprs& source, Exprs& target) {
  Exprs others;
  Expr missing = 0;
  for (const Expr& size : target) {
    others.push_back(Select(Equal(size, -1), 1, size));
    missing = missing + Select(Equal(size, -1), 1, 0);
  }
  builder.Require(LessEqual(missing, 1), "only one size can be -1, but {0} are", missing);
  const Expr remaining = RemainingSize(builder.analyzer(), source, others);
  for (Expr& size : target) size = Select(Equal(size, -1), remaining, size);
}

Atom ConvertReshape(NodeView& node) {
  const Atom& x = node.Input(0);
  std::optional<Exprs> target = node.Integers("shape", 5, 1);
  if (!target) Fail("the shape is missing");
  if (!node.Flag("allowzero", false)) {
    for (int axis = 0; Expr & size : *target) size = CopyingZero(node, axis++, size);
  }
  InferMissingSize(node.builder(), x.shape(), *target);
  return Reshape(node.builder(), x, *target);
}

Atom Flatten(NodeView& node) {
  const Atom& x = node.Input(0);
  const int64_t axis = node.Int("axis", 1);
  return AsMatrix(node.builder(), x, axis == x.rank() ? x.rank() : NormalizeAxis(axis, x.rank()));
}

// `shape` without its sizes of 1, of which there are `count`.
Exprs WithoutOnes(const Exprs& shape, int count) {
  Exprs kept(shape.begin(), shape.end() - count);
  Expr ones_before = 0;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    for (int place = std::max(axis - count, 0); place < std::min<int64_t>(axis, std::ssize(kept));
         ++place)
      kept[place] = Select(And(NotEqual(shape[axis], 1), Equal(ones_before, axis - place)),
                           shape[axis], kept[place]);
    ones_before = ones_before + Select(Equal(shape[axis], 1), 1, 0);
  }
  return kept;
}

// The rank of the result depends on how many dynamic sizes turn out to be 1.
Atom SqueezeAll(NodeView& node) {
  Builder& builder = node.builder();
  const Atom x = node.Call("squeeze", {node.Input(0)});
  Expr ones = 0;
  int most = 0;
  for (const Expr& size : x.shape()) {
    if (builder.analyzer().CanProve(NotEqual(size, 1))) continue;
    ones = ones + Select(Equal(size, 1), 1, 0);
    ++most;
  }
  if (most == 0) return x;
  Atoms conditions;
  std::vector<Branch> branches;
  for (int count = 0; count <= most; ++count) {
    conditions.push_back(Atom::Scalar(Equal(ones, count)));
    branches.push_back(node.outlines().BuildBranch([&]() -> Atoms {
      const Exprs shape = builder.analyzer().Simplify(WithoutOnes(x.shape(), count));
      return {CallBuiltin(builder, builtin_name::kReshape, {x, Atom::Shape(shape)},
                          Type::Tensor(x.dtype(), shape))};
    }));
  }
  return node.outlines().Choose(conditions, std::move(branches))[0];
}

Atom Squeeze(NodeView& node) {
  const Atom& x = node.Input(0);
  if (const std::optional<Exprs> given = node.Integers("axes", 13, 1); given && !given->empty()) {
    if (AreLiteral(*given)) return node.Call("squeeze", {x, Atom::Scalars(*given)});
    const ChosenAxes axes(node.builder(), *given, x.rank());
    for (int axis = 0; axis < x.rank(); ++axis) {
      node.builder().Require(Or(Not(axes.Has(axis)), Equal(x.shape()[axis], 1)),
                             "cannot squeeze axis {0}, of size {1}", axis, x.shape()[axis]);
    }
    return Reshape(node.builder(), x, axes.RemovedFrom(x.shape()));
  }
  return SqueezeAll(node);
}

Atom Unsqueeze(NodeView& node) {
  const Atom& x = node.Input(0);
  const std::optional<Exprs> axes = node.Integers("axes", 13, 1);
  if (!axes) Fail("the axes are missing");
  if (AreLiteral(*axes)) return node.Call("expand_dims", {x, Atom::Scalars(*axes)});
  const int rank = x.rank() + static_cast<int>(axes->size());
  return Reshape(node.builder(), x,
                 ChosenAxes(node.builder(), *axes, rank).InsertedInto(x.shape()));
}

Atom Transpose(NodeView& node) {
  const Atom permutation = node.FindAttribute("perm", Atom::Kind::kTuple).value_or(Atom());
  return node.Call("permute_dims", {node.Input(0), permutation});
}

Atom Concat(NodeView& node) {
  return node.Call("concat", {Atom::Tuple(node.AllInputs()), Atom::Scalar(node.Int("axis"))});
}

// Unlike broadcast_to, this keeps a size of the input where the target has 1.
Atom Expand(NodeView& node) {
  const Exprs target = node.InputSizes(1);
  const Exprs shape = BroadcastShapes(node.builder(), node.Input(0).shape(), target);
  return node.Call("broadcast_to", {node.Input(0), Atom::Shape(shape)});
}

Atom Tile(NodeView& node) {
  const Atom& x = node.Input(0);
  const Exprs repeats = node.InputSizes(1);
  if (repeats.size() != x.rank()) Fail("got ", repeats.size(), " repeats for rank ", x.rank());
  return node.Call("tile", {x, Atom::Shape(repeats)});
}

}  // namespace

Converters ShapeConverters() {
  constexpr Takes kMoves = Takes::kMovedText;
  return {
      {"Shape", Shape, Takes::kText},      {"Size", Size, Takes::kText},
      {"Reshape", ConvertReshape, kMoves}, {"Flatten", Flatten, kMoves},
      {"Squeeze", Squeeze, kMoves},        {"Unsqueeze", Unsqueeze, kMoves},
      {"Transpose", Transpose, kMoves},    {"Concat", Concat, kMoves},
      {"Expand", Expand, kMoves},          {"Tile", Tile, kMoves},
  };
}

}  // namespace limber::compiler::onnx
