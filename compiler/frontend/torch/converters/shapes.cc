// Views and rearrangements. The graph has no mutation, so a view is simply a value.

#include <algorithm>
#include <utility>

#include "compiler/frontend/torch/converters/converter.h"

namespace limber::compiler::torch {
namespace {

Atom Same(NodeView& node) { return node.Input(0); }

// The declared shape of the result says all that the other arguments do.
Atom AsDeclared(NodeView& node) {
  node.Ignore({1, 2, 3});
  return node.Shaped(node.Input(0));
}

// PyTorch traces on the assumption that no symbolic size is 1.
Atom Squeeze(NodeView& node) {
  const Tensor x = node.Input(0);
  const std::vector<int64_t> axes = node.Axes(1);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.size(axis).AsInteger() || (node.Has(1) && std::ranges::count(axes, axis) == 0)) continue;
    node.builder().Require(
        NotEqual(x.size(axis), 1),
        absl::StrCat("axis ", axis, " has size 1, but the model was traced with ",
                     "a size that squeeze leaves in place"));
  }
  return node.Shaped(x);
}

Atom Reinterpreted(NodeView& node) {
  return node.Input(0).Apply("memory.view",
                             {Atom::Shape(node.shape()), Atom::OfDType(node.dtype())});
}

Atom Expand(NodeView& node) {
  node.Ignore({1, "implicit"});
  return Broadcast(node.Input(0), node.shape());
}

Atom Copy(NodeView& node) {
  node.Ignore({0});
  return Broadcast(node.Input(1), node.shape());
}

Atom BroadcastInDimensions(NodeView& node) {
  const Tensor x = node.Input(0);
  const Atom kept = node.Get(2);
  Exprs shape(node.Sizes(1).size(), Expr(1));
  for (int axis = 0; axis < x.rank(); ++axis) shape[kept.integers()[axis]] = x.size(axis);
  return Broadcast(x.Reshaped(shape), node.shape());
}

Atom Permute(NodeView& node) {
  const Tensor x = node.Input(0);
  std::vector<int64_t> axes = node.Axes(1);
  if (node.IsComplex(0)) axes.push_back(x.rank() - 1);
  return x.rank() < 2 ? x : x.Permuted(axes);
}

Atom Transpose(NodeView& node) {
  const Tensor x = node.Input(0);
  const int first = node.Axis(1);
  const int second = node.Axis(2);
  return first == second ? x : x.Swapped(first, second);
}

Atom Flip(NodeView& node) {
  const std::vector<int64_t> axes = node.Axes(1);
  return axes.empty() ? node.Input(0)
                      : node.Shaped(node.Ranked(0).Apply("flip", {Atom::Integers(axes)}));
}

Atom Slice(NodeView& node) {
  const Atom begin = node.Has("start") ? node.Get("start") : Atom::Scalar(0);
  const Atom end = node.Has("end") ? node.Get("end") : Atom::Scalar(kBeyondAnySize);
  const Atom step = node.Get("step");
  const Atom axis = Atom::Scalar(node.Axis());
  if (begin.scalar().IsLiteral(0) && end.scalar().AsInteger() >= kBeyondAnySize &&
      step.scalar().IsLiteral(1))
    return node.Input(0);
  return node.Input(0).Apply("strided_slice", {axis, begin, end, step});
}

Expr FromStart(const Expr& position, const Expr& size) {
  return Select(Less(position, 0), position + size, position);
}

Atom SelectAlong(NodeView& node) {
  const Tensor x = node.Input(0);
  const int axis = node.Axis();
  const Expr index = node.Size("index");
  const Expr position = FromStart(index, x.size(axis));
  node.builder().Require(IsWithin(position, x.size(axis)),
                         "index {0} is out of range for an axis of size {1}", index, x.size(axis));
  return x.At(axis, position);
}

Atom Narrow(NodeView& node) {
  const Tensor x = node.Input(0);
  const int axis = node.Axis();
  return x.Part(axis, FromStart(node.Size("start"), x.size(axis)), node.Size("length"));
}

// Each result is the next part of the axis.
Atom Split(NodeView& node) {
  node.Ignore({1});
  const Tensor x = node.Input(0);
  const int axis = node.Axis();
  Atoms parts;
  Expr begin = 0;
  for (int i = 0; i < node.result_count(); ++i) {
    const Expr count = node.shape(i)[axis];
    parts.push_back(x.Part(axis, begin, count));
    begin = begin + count;
  }
  node.builder().RequireEqual(begin, x.size(axis), "the parts must make up the whole axis");
  return Atom::Tuple(parts);
}

Atom Unbind(NodeView& node) {
  Atoms parts;
  for (int i = 0; i < node.result_count(); ++i) parts.push_back(node.Input(0).At(node.Axis(), i));
  node.Ignore({0, 1});
  return Atom::Tuple(parts);
}

// An empty vector may be joined to tensors of any rank.
Atom Cat(NodeView& node) {
  const int rank = static_cast<int>(node.result().sizes.size());
  const int axis = NormalizeAxis(node.Int("dim"), rank - node.result().is_complex);
  std::vector<Tensor> parts;
  for (const Tensor& part : node.Inputs(0)) {
    if (part.rank() == rank) parts.push_back(part.As(node.dtype()));
  }
  return Joined(axis, parts);
}

Atom Stack(NodeView& node) {
  std::vector<Tensor> parts;
  for (const Tensor& part : node.Inputs(0))
    parts.push_back(part.As(node.dtype()).Expanded(static_cast<int>(node.Int("dim"))));
  return Joined(static_cast<int>(node.Int("dim")), parts);
}

// Each axis gets one before it, along which it is broadcast.
Atom Repeat(NodeView& node) {
  const Tensor x = node.Input(0);
  const Exprs repeats = node.Sizes(1);
  Exprs spaced;
  Exprs spread;
  Exprs shape;
  for (int axis = x.rank() - static_cast<int>(repeats.size()); const Expr& count : repeats) {
    const Expr size = axis >= 0 ? x.size(axis) : 1;
    ++axis;
    shape.push_back(count * size);
    for (const auto& [from, to] : {std::pair(Expr(1), count), std::pair(size, size)}) {
      if (to.IsLiteral(1)) continue;
      spaced.push_back(from);
      spread.push_back(to);
    }
  }
  return Broadcast(x.Reshaped(spaced), spread).Reshaped(shape);
}

// The widths start at the last axis.
Convert Pad(const char* implied_mode) {
  return [=](NodeView& node) -> Atom {
    Tensor x = node.Input(0);
    const Exprs given = node.Sizes(1);
    Exprs widths(2 * x.shape().size(), Expr(0));
    const size_t last = widths.size() - (node.IsComplex(0) ? 3 : 1);
    for (size_t i = 0; i < given.size(); ++i) widths[last - (i ^ 1)] = given[i];
    const Atom mode = Atom::String(node.Has("mode") ? node.Text("mode") : implied_mode);
    const Atom value = node.Has("value") ? node.Get("value") : Atom::Scalar(0);
    if (node.IsComplex(0) && value.real() != 0) Fail("complex numbers are padded only with 0");
    // What wraps around is the part that is not cropped.
    for (int axis = 0; mode.text() == "circular" && axis < x.rank(); ++axis) {
      const Expr before = Min(widths[2 * axis], 0);
      const Expr after = Min(widths[2 * axis + 1], 0);
      x = x.Part(axis, -before, x.size(axis) + before + after);
      for (const int side : {0, 1}) widths[2 * axis + side] = Max(widths[2 * axis + side], 0);
    }
    return x.Apply("nn.pad", {Atom::Scalars(widths), mode, value});
  };
}

Atom Diagonal(NodeView& node) {
  const int first = node.Axis("dim1");
  const int second = node.Axis("dim2");
  const int64_t offset = node.Int("offset");
  const Tensor x = Moved(Moved(node.Input(0), first, -1), second - (second > first), -1);
  const Expr width = x.size(-1);
  const Tensor positions = Positions(node.builder(), node.shape().back()) * (width + 1) +
                           (offset < 0 ? -offset * width : Expr(offset));
  return x.Regrouped(2, {x.size(-2) * width}).Taken(-1, positions);
}

Atom Unfold(NodeView& node) {
  Builder& builder = node.builder();
  const Tensor x = node.Ranked(0);
  const int axis = node.Axis(1);
  const Expr size = node.Size("size");
  const Expr step = node.Size("step");
  const Tensor starts = Positions(builder, FloorDivide(x.size(axis) - size, step) + 1) * step;
  return node.Shaped(
      Moved(x.Taken(axis, starts.Expanded(1) + Positions(builder, size)), axis + 1, -1));
}

Convert Triangle(const char* name) {
  return [=](NodeView& node) -> Atom { return node.Input(0).Apply(name, {node.Get("diagonal")}); };
}

}  // namespace

Converters ShapeConverters() {
  return {
      {{"alias", "clone", "contiguous", "detach", "detach_", "lift_fresh", "lift_fresh_copy",
        "resolve_conj", "resolve_neg", "view_as_real", "view_as_complex", "prims.view_of"},
       Same,
       true},
      {{"view.default", "_unsafe_view", "reshape", "view_as", "reshape_as", "flatten.using_ints",
        "unflatten.int", "unsqueeze", "prims.collapse_view", "prims.split_dim", "prims.squeeze",
        "prims.reshape"},
       AsDeclared,
       true},
      {{"view.dtype"}, Reinterpreted},
      {{"squeeze"}, Squeeze, true},
      {{"expand", "expand_as", "broadcast_to"}, Expand, true},
      {{"copy"}, Copy},
      {{"prims.broadcast_in_dim"}, BroadcastInDimensions},
      {{"permute", "prims.transpose"}, Permute, true},
      {{"transpose"}, Transpose, true},
      {{"flip", "prims.rev"}, Flip, true},
      {{"slice"}, Slice, true},
      {{"select"}, SelectAlong, true},
      {{"narrow.default"}, Narrow, true},
      {{"split", "split_with_sizes", "chunk"}, Split, true},
      {{"unbind"}, Unbind, true},
      {{"cat", "prims.cat"}, Cat, true},
      {{"stack"}, Stack},
      {{"repeat"}, Repeat},
      {{"pad", "constant_pad_nd"}, Pad("constant"), true},
      {{"reflection_pad1d", "reflection_pad2d", "reflection_pad3d"}, Pad("reflect")},
      {{"replication_pad1d", "replication_pad2d", "replication_pad3d"}, Pad("replicate")},
      {{"diagonal"}, Diagonal},
      {{"unfold"}, Unfold},
      {{"tril"}, Triangle("tril")},
      {{"triu"}, Triangle("triu")},
  };
}

}  // namespace limber::compiler::torch
