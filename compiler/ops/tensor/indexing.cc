// Gathers, whose indices are always checked.

#include "compiler/ops/tensor/indexing.h"

#include <algorithm>
#include <limits>
#include <string>

#include "compiler/ir/arith/printer.h"
#include "compiler/ops/common/support.h"
#include "compiler/ops/families.h"

namespace limber::compiler {
namespace {

using Kind = Parameter::Kind;

// Whether `mode` finds a position for every index, so long as the table has any element.
bool TakesAnyIndex(const std::string& mode) {
  return mode == "wrap" || mode == "clip" || mode == "nan";
}

Expr Position(const Atom& table, int axis, const Expr& given, const std::string& mode) {
  if (!TakesAnyIndex(mode)) return CheckedPosition(table, axis, given, mode);
  const Expr& size = table.shape()[axis];
  const Expr index = Cast(DType::kInt64, given);
  return mode == "wrap" ? FloorModulo(index, Max(size, 1)) : Max(Min(index, size - 1), 0);
}

// Reads `table`, with the axes from `first_axis` on indexed by `given` and the rest by `index`.
Expr Gather(const Element& element, Exprs index, int first_axis, const Exprs& given) {
  const Atom& table = element.arguments[0];
  const std::string& mode = element.arguments[3].text();
  Expr is_inside = Boolean(true);
  for (size_t i = 0; i < given.size(); ++i) {
    const int axis = first_axis + static_cast<int>(i);
    index[axis] = Position(table, axis, given[i], mode);
    is_inside = And(is_inside, Equal(index[axis], Cast(DType::kInt64, given[i])));
  }
  const Expr value = element.read(table, index);
  if (mode != "nan") return value;
  return Select(is_inside, value, Real(table.dtype(), std::numeric_limits<double>::quiet_NaN()));
}

// The indices choose along `count` axes, from `first_axis` on.
Type GatheredType(Builder& builder, const Atoms& arguments, const Exprs& shape, int64_t first_axis,
                  int64_t count = 1) {
  RequireIndices(arguments[1]);
  Choice(arguments[3], "mode", {"fast", "from_end", "wrap", "clip", "nan"});
  if (arguments[3].text() == "nan") RequireFloat(arguments[0]);
  if (TakesAnyIndex(arguments[3].text())) {
    Expr picks_nothing = Boolean(false);
    for (const Expr& size : shape) picks_nothing = Or(picks_nothing, Equal(size, 0));
    for (int64_t axis = first_axis; axis < first_axis + count; ++axis) {
      builder.Require(Or(Less(0, arguments[0].shape()[axis]), picks_nothing),
                      absl::StrCat("axis ", axis, " is empty, so it has nothing to pick"));
    }
  }
  return Type::Tensor(arguments[0].dtype(), builder.analyzer().Simplify(shape));
}

int TakenAxis(const Atoms& arguments) {
  const int rank = arguments[0].rank();
  if (!arguments[2].IsNone()) return NormalizeAxis(arguments[2].integer(), rank);
  if (rank != 1) Fail("a tensor of rank ", rank, " needs an axis");
  return 0;
}

Type InferTake(Builder& builder, const Atoms& arguments) {
  Exprs shape = arguments[0].shape();
  const Exprs& inserted = arguments[1].shape();
  const auto taken = shape.erase(shape.begin() + TakenAxis(arguments));
  shape.insert(taken, inserted.begin(), inserted.end());
  return GatheredType(builder, arguments, shape, TakenAxis(arguments));
}

Expr TakeElement(const Element& element) {
  const Atom& indices = element.arguments[1];
  const int axis = TakenAxis(element.arguments);
  Exprs index = element.index;
  const auto first = index.begin() + axis;
  const Expr given = element.read(indices, Exprs(first, first + indices.rank()));
  index.insert(index.erase(first, first + indices.rank()), 0);
  return Gather(element, index, axis, {given});
}

Type InferGatherElements(Builder& builder, const Atoms& arguments) {
  RequireIndicesWithin(builder, arguments[0], arguments[1], arguments[2]);
  return GatheredType(builder, arguments, arguments[1].shape(),
                      NormalizeAxis(arguments[2].integer(), arguments[0].rank()));
}

Expr GatherElementsElement(const Element& element) {
  const Atoms& arguments = element.arguments;
  return Gather(element, element.index, NormalizeAxis(arguments[2].integer(), arguments[0].rank()),
                {element.read(arguments[1], element.index)});
}

Type InferGatherNd(Builder& builder, const Atoms& arguments) {
  const int64_t batch_rank = arguments[2].integer();
  const Exprs shape = NamedSlicesShape(builder, arguments[0], arguments[1], batch_rank);
  return GatheredType(builder, arguments, shape, batch_rank, arguments[1].shape().back()->integer);
}

Expr GatherNdElement(const Element& element) {
  const Atom& indices = element.arguments[1];
  const auto batch_rank = static_cast<int>(element.arguments[2].integer());
  const auto rest = element.index.begin() + (indices.rank() - 1);
  Exprs given;
  for (int64_t i = 0; i < indices.shape().back()->integer; ++i) {
    Exprs position(element.index.begin(), rest);
    position.emplace_back(i);
    given.push_back(element.read(indices, position));
  }
  Exprs index(element.index.begin(), element.index.begin() + batch_rank);
  index.insert(index.end(), given.size(), 0);
  index.insert(index.end(), rest, element.index.end());
  return Gather(element, index, batch_rank, given);
}

}  // namespace

Expr CheckedPosition(const Atom& table, int axis, const Expr& given, const std::string& mode) {
  const Expr& size = table.shape()[axis];
  const bool is_named = table.IsConstant() && !table.text().empty();
  const std::string what = absl::StrCat("axis ", axis, is_named ? " of " + table.text() : "");
  const Expr index = Cast(DType::kInt64, given);
  if (mode == "from_end" && IsSigned(given->dtype)) {
    const Expr checked = CheckedIndex(index, -size, size, what);
    return Select(Less(checked, 0), checked + size, checked);
  }
  return CheckedIndex(index, 0, size, what);
}

void RequireIndicesWithin(Builder& builder, const Atom& table, const Atom& indices,
                          const Atom& indexed_axis) {
  if (table.rank() != indices.rank()) {
    Fail("the data ", ToString(table.shape()), " and the indices ", ToString(indices.shape()),
         " differ in rank");
  }
  const int indexed = NormalizeAxis(indexed_axis.integer(), table.rank());
  for (int axis = 0; axis < table.rank(); ++axis) {
    if (axis == indexed) continue;
    builder.Require(
        LessEqual(indices.shape()[axis], table.shape()[axis]),
        absl::StrCat("on axis ", axis, " the indices have size {0}, but the data only {1}"),
        indices.shape()[axis], table.shape()[axis]);
  }
}

Exprs NamedSlicesShape(Builder& builder, const Atom& table, const Atom& indices,
                       int64_t batch_rank) {
  if (batch_rank < 0 || batch_rank >= std::min(table.rank(), indices.rank())) {
    Fail("the data and the indices must each have more axes than their ", batch_rank,
         " of batches");
  }
  Exprs shape = indices.shape();
  const int64_t depth = shape.back().AsInteger().value_or(0);
  if (depth < 1 || depth > table.rank() - batch_rank) {
    Fail("the last size of the indices is ", ToString(shape.back()),
         ", but must be a literal from 1 to ", table.rank() - batch_rank);
  }
  for (int axis = 0; axis < batch_rank; ++axis) {
    builder.RequireEqual(table.shape()[axis], shape[axis],
                         "the data and the indices must agree on batches");
  }
  shape.pop_back();
  shape.insert(shape.end(), table.shape().begin() + batch_rank + depth, table.shape().end());
  return shape;
}

Operators IndexingOperators() {
  const Parameter indices = TensorParameter("indices");
  const Parameter mode = {"mode", Kind::kString, Atom::String("fast")};
  return {
      {.name = "take",
       .summary = "Picks positions along an axis. One out of range is an error unless the mode is "
                  "wrap, clip or nan; from_end lets negative ones count from the end.",
       .parameters = {TensorParameter("x"), indices, OptionalParameter("axis", Kind::kInteger),
                      mode},
       .infer = InferTake,
       .pattern = Pattern::kElementwise,
       .element = TakeElement},
      {.name = "gather_elements",
       .summary = "Picks a position along an axis for each element. Modes are as for take.",
       .parameters = {TensorParameter("data"), indices, AxisParameter(0), mode},
       .infer = InferGatherElements,
       .pattern = Pattern::kElementwise,
       .element = GatherElementsElement},
      {.name = "gather_nd",
       .summary = "Picks the slice that each row of indices names. Modes are as for take.",
       .parameters = {TensorParameter("data"),
                      indices,
                      {"batch_dims", Kind::kInteger, Atom::Scalar(0)},
                      mode},
       .infer = InferGatherNd,
       .pattern = Pattern::kElementwise,
       .element = GatherNdElement},
  };
}

}  // namespace limber::compiler
