// Operators that rearrange, repeat, join and split tensors.

#include <algorithm>
#include <span>
#include <utility>

#include "compiler/ir/arith/printer.h"
#include "compiler/ops/common/broadcast.h"
#include "compiler/ops/common/loops.h"
#include "compiler/ops/common/support.h"
#include "compiler/ops/families.h"

namespace limber::compiler {
namespace {

using Kind = Parameter::Kind;

// Each section is a binding, so one short literal must not ask for any number of them.
constexpr int64_t kMaxSections = 4096;
// Code generation takes more than linear time in a kernel's size, so more parts join in stages.
constexpr size_t kMostPartsPerKernel = 32;

std::vector<int> Permutation(const Atoms& arguments) {
  const int rank = arguments[0].rank();
  std::vector<int> axes = NormalizeAxes(arguments[1], rank);
  if (axes.size() != rank) Fail("got ", axes.size(), " axes for a tensor of rank ", rank);
  if (arguments[1].IsNone()) std::reverse(axes.begin(), axes.end());
  return axes;
}

Type InferPermuteDims(Builder& builder, const Atoms& arguments) {
  Exprs shape;
  for (const int axis : Permutation(arguments)) shape.push_back(arguments[0].shape()[axis]);
  return Type::Tensor(arguments[0].dtype(), builder.analyzer().Simplify(shape));
}

Expr PermuteDimsElement(const Element& element) {
  const std::vector<int> axes = Permutation(element.arguments);
  Exprs index = element.index;
  for (size_t axis = 0; axis < axes.size(); ++axis) index[axes[axis]] = element.index[axis];
  return element.read(element.arguments[0], index);
}

Type InferBroadcastTo(Builder& builder, const Atoms& arguments) {
  const Exprs shape = RequireSizes(builder, arguments[1].shape());
  RequireBroadcastsTo(builder, arguments[0].shape(), shape);
  return Type::Tensor(arguments[0].dtype(), shape);
}

Type InferConcat(Builder& builder, const Atoms& arguments) {
  const Atoms& parts = arguments[0].fields();
  if (parts.empty()) Fail("there is no tensor to join");
  const int joined = NormalizeAxis(arguments[1].integer(), parts[0].rank());
  Exprs shape = parts[0].shape();
  for (const Atom& part : std::span(parts).subspan(1)) {
    RequireSameDType(parts[0], part);
    if (part.rank() != parts[0].rank()) {
      Fail("cannot join ", ToString(parts[0].shape()), " and ", ToString(part.shape()),
           ", whose ranks differ");
    }
    for (int axis = 0; axis < part.rank(); ++axis) {
      if (axis == joined) continue;
      builder.RequireEqual(shape[axis], part.shape()[axis],
                           absl::StrCat("the joined tensors must agree on axis ", axis));
    }
    shape[joined] = builder.analyzer().Simplify(shape[joined] + part.shape()[joined]);
  }
  return Type::Tensor(parts[0].dtype(), builder.analyzer().Simplify(shape));
}

// Bisects `parts`, which begin at `starts`, so that many of them still make a shallow expression.
Expr ReadParts(const Element& element, int axis, std::span<const Atom> parts,
               std::span<const Expr> starts) {
  if (parts.size() == 1) {
    Exprs index = element.index;
    index[axis] = index[axis] - starts[0];
    return element.read(parts[0], index);
  }
  const size_t half = parts.size() / 2;
  const Expr before = ReadParts(element, axis, parts.first(half), starts.first(half));
  const Expr after = ReadParts(element, axis, parts.subspan(half), starts.subspan(half));
  return IfThenElse(Less(element.index[axis], starts[half]), before, after);
}

Expr ConcatElement(const Element& element) {
  const Atoms& parts = element.arguments[0].fields();
  const int axis = NormalizeAxis(element.arguments[1].integer(), parts[0].rank());
  Exprs starts = {0};
  for (const Atom& part : parts) starts.push_back(Simplify(starts.back() + part.shape()[axis]));
  return ReadParts(element, axis, parts, starts);
}

// None where one kernel will do. The later stages are loops, so that fusion leaves them apart.
Atom ConcatInStages(Builder& builder, const Atoms& arguments) {
  Atoms parts = arguments[0].fields();
  if (parts.size() <= kMostPartsPerKernel) return {};
  for (const char* join = "concat"; parts.size() > 1; join = "concat_by_copying") {
    Atoms joined;
    for (std::span<const Atom> rest = parts; !rest.empty();) {
      const auto some = rest.first(std::min(rest.size(), kMostPartsPerKernel));
      joined.push_back(builder.Call(join, {Atom::Tuple({some.begin(), some.end()}), arguments[1]}));
      rest = rest.subspan(some.size());
    }
    parts = std::move(joined);
  }
  return parts[0];
}

Body ConcatBody(const Loops& loops) {
  Body body;
  Expr start = 0;
  for (const Atom& part : loops.arguments[0].fields()) {
    const int axis = NormalizeAxis(loops.arguments[1].integer(), part.rank());
    const Exprs index = Counters(part.shape());
    Exprs target = index;
    target[axis] = start + index[axis];
    Append(body, ForEach(AxesOver(index, part.shape()),
                         {{Store{Load(loops.result, target), loops.read(part, index)}}}));
    start = Simplify(start + part.shape()[axis]);
  }
  return body;
}

Atom Stack(Builder& builder, const Atoms& arguments) {
  Atoms parts;
  for (const Atom& part : arguments[0].fields()) {
    parts.push_back(builder.Call("expand_dims", {part, arguments[1]}));
  }
  return builder.Call("concat", {Atom::Tuple(parts), arguments[1]});
}

// Where each section but the first begins.
Exprs SplitPoints(const Atom& indices_or_sections, const Expr& size) {
  if (indices_or_sections.Is(Atom::Kind::kTuple)) return indices_or_sections.scalars();
  const int64_t count = indices_or_sections.integer();
  if (count < 1 || count > kMaxSections) {
    Fail("the number of sections is ", count, ", but must be from 1 to ", kMaxSections);
  }
  Exprs points;
  for (int64_t i = 1; i < count; ++i) points.push_back(Simplify(CeilDivide(size, count) * i));
  return points;
}

Atom Split(Builder& builder, const Atoms& arguments) {
  const Atom& x = arguments[0];
  const Expr& size = x.shape()[NormalizeAxis(arguments[2].integer(), x.rank())];
  Exprs ends = SplitPoints(arguments[1], size);
  ends.push_back(size);
  Atoms sections;
  Expr begin = 0;
  for (const Expr& end : ends) {
    sections.push_back(
        builder.Call("strided_slice", {x, arguments[2], Atom::Scalar(begin), Atom::Scalar(end)}));
    begin = end;
  }
  return Atom::Tuple(sections);
}

Type InferFlip(Builder&, const Atoms& arguments) {
  NormalizeAxes(arguments[1], arguments[0].rank());
  return arguments[0].type();
}

Expr FlipElement(const Element& element) {
  const Atom& x = element.arguments[0];
  Exprs index = element.index;
  for (const int axis : NormalizeAxes(element.arguments[1], x.rank())) {
    index[axis] = x.shape()[axis] - 1 - index[axis];
  }
  return element.read(x, index);
}

Type InferTile(Builder& builder, const Atoms& arguments) {
  Exprs shape = arguments[0].shape();
  const Exprs repeats = RequireSizes(builder, arguments[1].shape());
  if (shape.size() < repeats.size()) shape.insert(shape.begin(), repeats.size() - shape.size(), 1);
  const size_t skipped = shape.size() - repeats.size();
  for (size_t i = 0; i < repeats.size(); ++i) shape[skipped + i] = shape[skipped + i] * repeats[i];
  return Type::Tensor(arguments[0].dtype(), builder.analyzer().Simplify(shape));
}

Expr TileElement(const Element& element) {
  const Atom& x = element.arguments[0];
  const size_t added = element.index.size() - x.shape().size();
  Exprs index;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Expr& size = x.shape()[axis];
    const Expr& position = element.index[added + axis];
    const bool is_repeated = size != (*element.type.dimensions)[added + axis];
    index.push_back(is_repeated ? FloorModulo(position, size) : position);
  }
  return element.read(x, index);
}

Atom Repeat(Builder& builder, const Atoms& arguments) {
  const bool is_flat = arguments[2].IsNone();
  const Atom x = is_flat ? builder.Call("flatten", {arguments[0]}) : arguments[0];
  const int axis = is_flat ? 0 : NormalizeAxis(arguments[2].integer(), x.rank());
  const Expr repeats = IndexValue(arguments[1].scalar());
  Exprs spread = x.shape();
  spread.insert(spread.begin() + axis + 1, repeats);
  const Atom column = builder.Call("expand_dims", {x, Atom::Scalar(axis + 1)});
  const Atom copies = builder.Call("broadcast_to", {column, Atom::Shape(spread)});
  Exprs shape = x.shape();
  shape[axis] = builder.analyzer().Simplify(shape[axis] * repeats);
  return Reshape(builder, copies, shape);
}

}  // namespace

Operators ManipulationOperators() {
  return {
      {.name = "permute_dims",
       .summary = "Reorders the axes; by default, reverses them.",
       .parameters = {TensorParameter("x"), OptionalParameter("axes", Kind::kIntegers)},
       .infer = InferPermuteDims,
       .pattern = Pattern::kMovement,
       .element = PermuteDimsElement},
      {.name = "broadcast_to",
       .summary = "Repeats x along new axes and those of size 1.",
       .parameters = {TensorParameter("x"), {"shape", Kind::kShape}},
       .infer = InferBroadcastTo,
       .pattern = Pattern::kMovement,
       .element =
           [](const Element& element) { return ReadBroadcast(element, element.arguments[0]); }},
      {.name = "concat",
       .summary = "Joins tensors along an axis.",
       .parameters = {{"tensors", Kind::kTensors}, AxisParameter(0)},
       .infer = InferConcat,
       .pattern = Pattern::kGuarded,
       .element = ConcatElement,
       .compose = ConcatInStages},
      {.name = "concat_by_copying",
       .summary = "As concat, but copies each part in turn and is never fused.",
       .parameters = {{"tensors", Kind::kTensors}, AxisParameter(0)},
       .infer = InferConcat,
       .body = ConcatBody},
      {.name = "stack",
       .summary = "Joins tensors along a new axis.",
       .parameters = {{"tensors", Kind::kTensors}, AxisParameter(0)},
       .compose = Stack},
      {.name = "split",
       .summary = "Cuts x at the given positions, or into equal sections with a shorter last one.",
       .parameters = {TensorParameter("x"),
                      {"indices_or_sections", Kind::kValue},
                      AxisParameter(0)},
       .compose = Split},
      {.name = "flip",
       .summary = "Reverses the elements along axes.",
       .parameters = {TensorParameter("data"), OptionalParameter("axis", Kind::kIntegers)},
       .infer = InferFlip,
       .pattern = Pattern::kMovement,
       .element = FlipElement},
      {.name = "tile",
       .summary = "Repeats the whole tensor along each of its last axes.",
       .parameters = {TensorParameter("data"), {"repeats", Kind::kShape}},
       .infer = InferTile,
       .pattern = Pattern::kMovement,
       .element = TileElement},
      {.name = "repeat",
       .summary = "Repeats each element along an axis.",
       .parameters = {TensorParameter("data"),
                      {"repeats", Kind::kScalar},
                      OptionalParameter("axis", Kind::kInteger)},
       .compose = Repeat},
  };
}

}  // namespace limber::compiler
