// Operators that give the same elements, in the same order, another shape.

#include "compiler/ops/tensor/reshape.h"

#include <algorithm>
#include <optional>

#include "compiler/ir/arith/printer.h"
#include "compiler/ops/common/support.h"
#include "compiler/ops/families.h"

namespace limber::compiler {
namespace {

using Kind = Parameter::Kind;

Exprs Factors(Exprs products) {
  Exprs factors;
  while (!products.empty()) {
    const Expr product = products.back();
    products.pop_back();
    if (product.Is(ExprKind::kMultiply)) {
      products.insert(products.end(), product->operands.begin(), product->operands.end());
    } else {
      factors.push_back(product);
    }
  }
  return factors;
}

// A literal target with its 0s and its -1 replaced by the sizes that they stand for.
Exprs ResolveTarget(const Analyzer& analyzer, const Exprs& source, Exprs target, bool allows_zero) {
  std::optional<size_t> inferred;
  for (size_t axis = 0; axis < target.size(); ++axis) {
    if (target[axis].IsLiteral(0) && !allows_zero) {
      if (axis >= source.size()) {
        Fail("the 0 at position ", axis, " has no size to copy from ", ToString(source));
      }
      target[axis] = source[axis];
    } else if (target[axis].IsLiteral(-1)) {
      if (inferred) Fail("only one size can be -1");
      inferred = axis;
      target[axis] = 1;
    }
  }
  if (inferred) target[*inferred] = RemainingSize(analyzer, source, target);
  return target;
}

Type InferReshape(Builder& builder, const Atoms& arguments) {
  const Exprs& source = arguments[0].shape();
  const Exprs& given = arguments[1].shape();
  const Exprs target = RequireSizes(
      builder, arguments[1].IsVariable()
                   ? given
                   : ResolveTarget(builder.analyzer(), source, given, arguments[2].boolean()));
  const Expr before = builder.analyzer().Simplify(Product(source));
  const Expr after = builder.analyzer().Simplify(Product(target));
  builder.Require(Equal(before, after), "cannot reshape {0} elements into a shape that holds {1}",
                  before, after);
  return Type::Tensor(arguments[0].dtype(), target);
}

Exprs Part(const Exprs& all, size_t begin, size_t end) {
  return {all.begin() + static_cast<ptrdiff_t>(begin), all.begin() + static_cast<ptrdiff_t>(end)};
}

bool HoldAsMany(const Exprs& a, const Exprs& b) {
  return Simplify(Product(a) - Product(b)).IsLiteral(0);
}

// The index in `source` of the element at `index` in `target`. Wherever both shapes can be cut into
// parts that hold as many elements, the parts are indexed separately, and so with less division.
Exprs SourceIndex(const Exprs& source, const Exprs& target, const Exprs& index) {
  if (source.empty()) return {};
  for (size_t i = 1; i < source.size(); ++i) {
    const Exprs source_head = Part(source, 0, i);
    const Exprs source_tail = Part(source, i, source.size());
    for (size_t j = 1; j < target.size(); ++j) {
      const Exprs head = Part(target, 0, j);
      const Exprs tail = Part(target, j, target.size());
      if (!HoldAsMany(source_head, head) && !HoldAsMany(source_tail, tail)) continue;
      Exprs result = SourceIndex(source_head, head, Part(index, 0, j));
      const Exprs rest = SourceIndex(source_tail, tail, Part(index, j, index.size()));
      result.insert(result.end(), rest.begin(), rest.end());
      return result;
    }
  }
  return UnflattenIndex(FlattenIndex(index, target), source);
}

// The entries of `values` at the axes where `shape` is not 1.
Exprs WithoutUnitAxes(const Exprs& values, const Exprs& shape) {
  Exprs kept;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (!shape[axis].IsLiteral(1)) kept.push_back(values[axis]);
  }
  return kept;
}

Expr ReshapeElement(const Element& element) {
  const Atom& x = element.arguments[0];
  const Exprs& source = x.shape();
  const Exprs& target = *element.type.dimensions;
  Exprs index(source.size(), Expr(0));
  if (std::find(source.begin(), source.end(), Expr(0)) != source.end()) {
    return element.read(x, index);  // Never evaluated, and there is no size to divide by.
  }
  const Exprs moving = SourceIndex(WithoutUnitAxes(source, source), WithoutUnitAxes(target, target),
                                   WithoutUnitAxes(element.index, target));
  for (size_t axis = 0, next = 0; axis < source.size(); ++axis) {
    if (!source[axis].IsLiteral(1)) index[axis] = moving[next++];
  }
  return element.read(x, index);
}

Atom ExpandDims(Builder& builder, const Atoms& arguments) {
  const Atom& x = arguments[0];
  const int rank = x.rank() + static_cast<int>(arguments[1].fields().size());
  const std::vector<int> axes = NormalizeAxes(arguments[1], rank);
  Exprs shape;
  for (int axis = 0, next = 0; axis < rank; ++axis) {
    shape.push_back(HasAxis(axes, axis) ? Expr(1) : x.shape()[next++]);
  }
  return Reshape(builder, x, shape);
}

Atom Squeeze(Builder& builder, const Atoms& arguments) {
  const Atom& x = arguments[0];
  if (arguments[1].IsNone()) return Reshape(builder, x, WithoutUnitAxes(x.shape(), x.shape()));
  const std::vector<int> axes = NormalizeAxes(arguments[1], x.rank());
  Exprs shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Expr& size = x.shape()[axis];
    if (HasAxis(axes, axis)) {
      builder.Require(Equal(size, 1),
                      absl::StrCat("cannot squeeze axis ", axis, ", whose size is {0} and not 1"),
                      size);
    } else {
      shape.push_back(size);
    }
  }
  return Reshape(builder, x, shape);
}

Atom Flatten(Builder& builder, const Atoms& arguments) {
  return Reshape(builder, arguments[0],
                 {builder.analyzer().Simplify(Product(arguments[0].shape()))});
}

}  // namespace

Expr RemainingSize(const Analyzer& analyzer, const Exprs& shape, const Exprs& others) {
  Exprs dividend = Factors(analyzer.Simplify(shape));
  Exprs divisor;
  for (const Expr& factor : Factors(analyzer.Simplify(others))) {
    const auto shared = std::find(dividend.begin(), dividend.end(), factor);
    if (shared == dividend.end()) {
      divisor.push_back(factor);
    } else {
      dividend.erase(shared);
    }
  }
  return analyzer.Simplify(FloorDivide(Product(dividend), Max(Product(divisor), 1)));
}

Operators ReshapeOperators() {
  return {
      {.name = "reshape",
       .summary = "Gives x another shape. In a literal shape, one -1 is inferred, and 0 copies the "
                  "size of x unless allow_zero is set.",
       .parameters = {TensorParameter("x"),
                      {"shape", Kind::kShape},
                      {"allow_zero", Kind::kBool, Atom::Bool(false)}},
       .infer = InferReshape,
       .pattern = Pattern::kView,
       .element = ReshapeElement},
      {.name = "expand_dims",
       .summary = "Inserts axes of size 1, at positions in the result.",
       .parameters = {TensorParameter("x"), {"axis", Kind::kIntegers}},
       .compose = ExpandDims},
      {.name = "squeeze",
       .summary = "Removes axes of size 1: by default, those whose size is the literal 1.",
       .parameters = {TensorParameter("x"), OptionalParameter("axis", Kind::kIntegers)},
       .compose = Squeeze},
      {.name = "flatten",
       .summary = "The elements as a vector.",
       .parameters = {TensorParameter("x")},
       .compose = Flatten},
  };
}

}  // namespace limber::compiler
