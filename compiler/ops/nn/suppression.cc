// Greedy suppression of overlapping boxes, in which each choice depends on those before it.

#include <utility>

#include "compiler/ir/arith/printer.h"
#include "compiler/ops/common/loops.h"
#include "compiler/ops/common/support.h"
#include "compiler/ops/families.h"

namespace limber::compiler {
namespace {

enum SuppressionArgument : uint8_t { kBoxes, kCandidates, kThreshold, kLimit };

Type InferSuppression(Builder& builder, const Atoms& arguments) {
  const Atom& boxes = arguments[kBoxes];
  const Atom& candidates = arguments[kCandidates];
  RequireFloat(boxes);
  RequireFloat(arguments[kThreshold]);
  if (arguments[kThreshold].rank() != 0) Fail("the threshold must have rank 0");
  if (arguments[kLimit].rank() != 0 || !IsInteger(arguments[kLimit].dtype())) {
    Fail("the limit must be an integer of rank 0");
  }
  if (candidates.dtype() != DType::kBool) Fail("the candidates must be bools");
  if (candidates.rank() == 0 || boxes.rank() != candidates.rank() + 1) {
    Fail("the candidates ", ToString(candidates.shape()), " do not match the boxes ",
         ToString(boxes.shape()));
  }
  for (int axis = 0; axis < candidates.rank(); ++axis) {
    builder.RequireEqual(boxes.shape()[axis], candidates.shape()[axis],
                         "the candidates must match the boxes");
  }
  builder.RequireEqual(boxes.shape().back(), 4, "a box needs four coordinates");
  return candidates.type();
}

// The intersection of two boxes over their union. It is NaN if both are empty.
Expr Overlap(const Loops& loops, const Exprs& first, const Exprs& second) {
  const Atom& boxes = loops.arguments[kBoxes];
  const DType wide = Widened(boxes.dtype());
  const auto bounds = [&](Exprs index, int axis) {
    index.emplace_back(axis);
    const Expr one = Cast(wide, loops.read(boxes, index));
    index.back() = 2 + axis;
    const Expr other = Cast(wide, loops.read(boxes, index));
    return std::pair(Min(one, other), Max(one, other));
  };
  Exprs first_sides;
  Exprs second_sides;
  Exprs shared_sides;
  for (const int axis : {0, 1}) {
    const auto [first_low, first_high] = bounds(first, axis);
    const auto [second_low, second_high] = bounds(second, axis);
    first_sides.push_back(first_high - first_low);
    second_sides.push_back(second_high - second_low);
    shared_sides.push_back(Max(Min(first_high, second_high) - Max(first_low, second_low), 0));
  }
  const auto area = [](const Exprs& sides) { return sides[0] * sides[1]; };
  return area(shared_sides) / (area(first_sides) + area(second_sides) - area(shared_sides));
}

// Each box that is kept strikes out later ones, so the work is in proportion to the number kept.
Body SuppressionBody(const Loops& loops) {
  const Atom& candidates = loops.arguments[kCandidates];
  const Exprs index = Counters(candidates.shape());
  Axes rows = AxesOver(index, candidates.shape());
  const Axis along = Extract(rows, candidates.rank() - 1);
  const Expr distance = Symbol("distance");
  Exprs later = index;
  later.back() = along.variable + 1 + distance;

  const Expr is_kept = Load(loops.result, index);
  const Expr room = Load(MakeBuffer("room", DType::kInt64, {1}), {0});
  const Expr overlap = Overlap(loops, index, later);
  const Expr threshold = Cast(overlap->dtype, loops.read(loops.arguments[kThreshold], {}));
  const Expr is_standing = Load(loops.result, later);
  const Body strike = Guarded(Less(threshold, overlap), {{Store{is_standing, Boolean(false)}}});
  const Body keep = {
      {Store{room, room - 1}},
      {For{distance, along.extent - along.variable - 1, Guarded(is_standing, strike)}}};
  const Body drop = {{Store{is_kept, Boolean(false)}}};

  Body row = {{Allocate{room->buffer}},
              {Store{room, Cast(DType::kInt64, loops.read(loops.arguments[kLimit], {}))}}};
  Append(row, ForEach({along}, {{Store{is_kept, loops.read(candidates, index)}}}));
  Append(row, ForEach({along}, {{If{And(is_kept, Less(0, room)), keep, drop}}}));
  return Guarded(IsNonEmpty({along}), ForEach(rows, std::move(row)));
}

}  // namespace

Operators SuppressionOperators() {
  return {{.name = "image.suppress_overlaps",
           .summary = "Which of each row's candidates are kept, in order and up to limit, when one "
                      "is dropped if its intersection over union with a kept one is above "
                      "threshold. A box is two opposite corners, along the last axis.",
           .parameters = {TensorParameter("boxes"), TensorParameter("candidates"),
                          TensorParameter("threshold"), TensorParameter("limit")},
           .infer = InferSuppression,
           .body = SuppressionBody}};
}

}  // namespace limber::compiler
