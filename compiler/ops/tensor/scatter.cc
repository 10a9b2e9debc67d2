// Scatters: a copy of the data, with updates applied in order at indices that are checked.

#include <string>
#include <vector>

#include "compiler/ir/arith/printer.h"
#include "compiler/ops/common/loops.h"
#include "compiler/ops/common/support.h"
#include "compiler/ops/families.h"
#include "compiler/ops/tensor/indexing.h"

namespace limber::compiler {
namespace {

Expr Combined(const Atom& reduction, const Expr& old, const Expr& update) {
  const std::vector<std::string> choices = {"update", "add", "mul", "min", "max", "mean"};
  const std::string& name = choices[Choice(reduction, "reduction", choices)];
  if (name == "add") return old + update;
  if (name == "mul") return Apply(Multiplication(old->dtype), {old, update});
  if (name == "min") return Min(old, update);
  if (name == "max") return Max(old, update);
  if (name == "update") return update;
  const DType wide = MeanDType(old->dtype);
  if (old->dtype == DType::kBool) Fail("bools have no mean");
  return Cast(old->dtype, (Cast(wide, old) + Cast(wide, update)) / 2);
}

Type ScatteredType(Builder& builder, const Atoms& arguments, const Exprs& updated_shape) {
  const Atom& updates = arguments[2];
  RequireIndices(arguments[1]);
  RequireSameDType(arguments[0], updates);
  const Expr value = Variable("value", updates.dtype());
  Combined(arguments.back(), value, value);
  if (updates.rank() != updated_shape.size()) {
    Fail("the updates are ", ToString(updates.shape()), ", but must be ", ToString(updated_shape));
  }
  for (int axis = 0; axis < updates.rank(); ++axis) {
    builder.RequireEqual(updates.shape()[axis], updated_shape[axis],
                         absl::StrCat("the updates must match the indices on axis ", axis));
  }
  return arguments[0].type();
}

// The update at `source` goes to `target`.
Body Scatter(const Loops& loops, const Exprs& source, const Exprs& target) {
  const Atom& data = loops.arguments[0];
  const Atom& updates = loops.arguments[2];
  const Exprs index = Counters(data.shape());
  Body body = ForEach(AxesOver(index, data.shape()),
                      {{Store{Load(loops.result, index), loops.read(data, index)}}});
  const Expr old = Load(loops.result, target);
  const Expr value = Combined(loops.arguments.back(), old, loops.read(updates, source));
  Append(body, ForEach(AxesOver(source, updates.shape()), {{Store{old, value}}}));
  return body;
}

Type InferScatterElements(Builder& builder, const Atoms& arguments) {
  RequireIndicesWithin(builder, arguments[0], arguments[1], arguments[3]);
  return ScatteredType(builder, arguments, arguments[1].shape());
}

Body ScatterElementsBody(const Loops& loops) {
  const Atom& data = loops.arguments[0];
  const int axis = NormalizeAxis(loops.arguments[3].integer(), data.rank());
  const Exprs source = Counters(data.shape());
  Exprs target = source;
  target[axis] = CheckedPosition(data, axis, loops.read(loops.arguments[1], source), "from_end");
  return Scatter(loops, source, target);
}

Type InferScatterNd(Builder& builder, const Atoms& arguments) {
  return ScatteredType(builder, arguments,
                       NamedSlicesShape(builder, arguments[0], arguments[1], 0));
}

Body ScatterNdBody(const Loops& loops) {
  const Atom& indices = loops.arguments[1];
  const Exprs source = Counters(loops.arguments[2].shape());
  const auto rest = source.begin() + (indices.rank() - 1);
  Exprs target;
  for (int axis = 0; axis < indices.shape().back()->integer; ++axis) {
    Exprs at(source.begin(), rest);
    at.emplace_back(axis);
    target.push_back(
        CheckedPosition(loops.arguments[0], axis, loops.read(indices, at), "from_end"));
  }
  target.insert(target.end(), rest, source.end());
  return Scatter(loops, source, target);
}

}  // namespace

Operators ScatterOperators() {
  const Parameter data = TensorParameter("data");
  const Parameter indices = TensorParameter("indices");
  const Parameter updates = TensorParameter("updates");
  const Parameter reduction = StringParameter("reduction", "update");
  return {
      {.name = "scatter_elements",
       .summary =
           "Writes each update, in order, at its index along an axis. A negative index counts "
           "from the end. reduction is update, add, mul, min, max, or mean, which averages "
           "the old value and the update.",
       .parameters = {data, indices, updates, AxisParameter(0), reduction},
       .infer = InferScatterElements,
       .body = ScatterElementsBody},
      {.name = "scatter_nd",
       .summary = "Writes the slice that each row of indices names. Otherwise as scatter_elements.",
       .parameters = {data, indices, updates, reduction},
       .infer = InferScatterNd,
       .body = ScatterNdBody},
  };
}

}  // namespace limber::compiler
