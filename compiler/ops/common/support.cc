// Helpers for the definitions of tensor operators.

#include "compiler/ops/common/support.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/str_join.h"
#include "compiler/ir/arith/printer.h"

namespace limber::compiler {

Parameter TensorParameter(std::string name) { return {std::move(name), Parameter::Kind::kTensor}; }

Parameter AxisParameter(int64_t default_axis) {
  return {"axis", Parameter::Kind::kInteger, Atom::Scalar(default_axis)};
}

Parameter OptionalParameter(std::string name, Parameter::Kind kind) {
  return {std::move(name), kind, Atom()};
}

Parameter StringParameter(std::string name, std::string default_text) {
  return {std::move(name), Parameter::Kind::kString, Atom::String(std::move(default_text))};
}

int Choice(const Atom& given, const char* name, const std::vector<std::string>& choices) {
  const auto found = std::ranges::find(choices, given.text());
  if (found == choices.end()) {
    Fail(name, " is \"", given.text(), "\", but must be one of ", absl::StrJoin(choices, ", "));
  }
  return static_cast<int>(found - choices.begin());
}

int NormalizeAxis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) Fail("axis ", axis, " is out of range for rank ", rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int> NormalizeAxes(const Atom& axes, int rank) {
  std::vector<int> normalized;
  if (axes.IsNone()) {
    normalized.resize(rank);
    std::iota(normalized.begin(), normalized.end(), 0);
    return normalized;
  }
  for (const int64_t given : axes.integers()) {
    const int axis = NormalizeAxis(given, rank);
    if (HasAxis(normalized, axis)) Fail("axis ", axis, " is given twice");
    normalized.push_back(axis);
  }
  return normalized;
}

bool HasAxis(const std::vector<int>& axes, int axis) {
  return std::find(axes.begin(), axes.end(), axis) != axes.end();
}

Atom AxisRange(int begin, int end) {
  std::vector<int64_t> axes(end - begin);
  std::iota(axes.begin(), axes.end(), begin);
  return Atom::Integers(axes);
}

Exprs ReducedShape(const Atom& x, const Atom& axes, bool keeps_axes) {
  const std::vector<int> reduced = NormalizeAxes(axes, x.rank());
  Exprs shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!HasAxis(reduced, axis)) {
      shape.push_back(x.shape()[axis]);
    } else if (keeps_axes) {
      shape.emplace_back(1);
    }
  }
  return shape;
}

Expr IndexValue(const Expr& scalar) {
  if (!IsInteger(scalar->dtype)) Fail("expected an integer, but got ", ToString(scalar));
  return Cast(DType::kInt64, scalar);
}

Exprs RequireSizes(Builder& builder, const Exprs& sizes) {
  Exprs simplified = builder.analyzer().Simplify(sizes);
  for (const Expr& size : simplified) {
    if (builder.analyzer().CanProve(LessEqual(0, size))) continue;
    builder.Require(LessEqual(0, size),
                    "a size of " + EscapeMessage(ToString(sizes)) + " is negative: {0}", size);
  }
  return simplified;
}

Expr SelectAt(const Exprs& values, const Expr& index) {
  Expr selected = values.empty() ? Expr(0) : values.back();
  for (int i = static_cast<int>(values.size()) - 2; i >= 0; --i) {
    selected = Select(Equal(index, i), values[i], selected);
  }
  return selected;
}

Expr IsWithin(const Expr& position, const Expr& size) {
  return And(LessEqual(0, position), Less(position, size));
}

Expr ValueOr(const Expr& condition, const Expr& value, const Expr& fallback) {
  const Expr simplified = Simplify(condition);
  return simplified.IsLiteral(1) ? value : IfThenElse(simplified, value, fallback);
}

void RequireIndices(const Atom& indices) {
  if (IsInteger(indices.dtype())) return;
  Fail("indices must be integers, but are ", std::string(Name(indices.dtype())));
}

void RequireSameDType(const Atom& a, const Atom& b) {
  if (a.dtype() == b.dtype()) return;
  Fail("the operands have different dtypes, ", std::string(Name(a.dtype())), " and ",
       std::string(Name(b.dtype())), "; convert one with astype");
}

void RequireFloat(const Atom& tensor) {
  if (IsFloat(tensor.dtype())) return;
  Fail("expected a tensor of floats, but got ", std::string(Name(tensor.dtype())));
}

DType DTypeOr(const Atom& optional_dtype, DType fallback) {
  return optional_dtype.IsNone() ? fallback : optional_dtype.dtype();
}

DType Widened(DType dtype) {
  return IsFloat(dtype) && ByteSize(dtype) == 2 ? DType::kFloat32 : dtype;
}

Atom WideResult(DType dtype) {
  return Widened(dtype) == dtype ? Atom() : Atom::OfDType(Widened(dtype));
}

DType MeanDType(DType dtype) {
  return IsInteger(dtype) && ByteSize(dtype) < 8 ? DType::kInt64 : Widened(dtype);
}

ExprKind Multiplication(DType dtype) {
  return dtype == DType::kBool ? ExprKind::kMin : ExprKind::kMultiply;
}

bool IsNarrowProduct(const Atom& left, const Atom& right, DType result) {
  const auto is_narrow = [](const Atom& x) { return IsInteger(x.dtype()) && !IsWide(x.dtype()); };
  return is_narrow(left) && is_narrow(right) && result == DType::kInt32;
}

Atom Converted(Builder& builder, const Atom& tensor, DType dtype) {
  return tensor.dtype() == dtype ? tensor : builder.Call("astype", {tensor, Atom::OfDType(dtype)});
}

Atom Widen(Builder& builder, const Atom& tensor) {
  return Converted(builder, tensor, Widened(tensor.dtype()));
}

Atom ScalarTensor(Builder& builder, const Expr& value, DType dtype) {
  if (const auto literal = value.AsInteger()) return Atom::Constant(Integer(dtype, *literal));
  return builder.Call("scalar_to_tensor", {Atom::Scalar(value), Atom::OfDType(dtype)});
}

Atom Reshape(Builder& builder, const Atom& tensor, const Exprs& shape) {
  const Exprs sizes = builder.analyzer().Simplify(shape);
  const bool has_zero = std::find(sizes.begin(), sizes.end(), Expr(0)) != sizes.end();
  return builder.Call("reshape", {tensor, Atom::Shape(sizes), Atom::Bool(has_zero)});
}

Atom MoveAxis(Builder& builder, const Atom& tensor, int from, int to) {
  if (from == to) return tensor;
  std::vector<int64_t> axes;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (axis != from) axes.push_back(axis);
  }
  axes.insert(axes.begin() + to, from);
  return builder.Call("permute_dims", {tensor, Atom::Integers(axes)});
}

Atom AsMatrix(Builder& builder, const Atom& tensor, int axis) {
  const Exprs& shape = tensor.shape();
  const Expr rows = Product(Exprs(shape.begin(), shape.begin() + axis));
  const Expr columns = Product(Exprs(shape.begin() + axis, shape.end()));
  return Reshape(builder, tensor, {rows, columns});
}

Atom PositionsAlong(Builder& builder, const Exprs& shape, int axis) {
  Exprs aligned(shape.size() - axis, Expr(1));
  aligned[0] = shape[axis];
  return Reshape(builder, builder.Call("arange", {Atom::Scalar(shape[axis])}), aligned);
}

Atom Aligned(Builder& builder, Atom weight, const Atom& x, const Atom& given_axes) {
  const std::vector<int> axes = NormalizeAxes(given_axes, x.rank());
  if (weight.rank() != axes.size()) {
    Fail("a weight for ", axes.size(), " axes cannot have the shape ", ToString(weight.shape()));
  }
  Exprs shape(x.shape().size(), Expr(1));
  for (size_t i = 0; i < axes.size(); ++i) {
    builder.RequireEqual(weight.shape()[i], x.shape()[axes[i]],
                         "a weight must have the size of the axis that it scales");
    shape[axes[i]] = x.shape()[axes[i]];
  }
  if (!std::is_sorted(axes.begin(), axes.end())) {
    std::vector<int64_t> order(axes.size());
    std::iota(order.begin(), order.end(), 0);
    std::sort(order.begin(), order.end(), [&](int64_t a, int64_t b) { return axes[a] < axes[b]; });
    weight = builder.Call("permute_dims", {weight, Atom::Integers(order)});
  }
  return Reshape(builder, weight, shape);
}

Atom PerChannel(Builder& builder, Atom values, const Atom& x, const Atom& axis) {
  const Expr count = Simplify(Product(values.shape()));
  const bool may_be_single = !builder.analyzer().CanProve(NotEqual(count, 1));
  const bool has_axis = axis.integer() >= -x.rank() && axis.integer() < x.rank();
  if (count.IsLiteral(1) || (may_be_single && (!has_axis || values.rank() != 1))) {
    builder.Require(Equal(count, 1), "{0} values have no axis to lie along, so there must be one",
                    count);
    return Reshape(builder, values, {});
  }
  if (may_be_single) {
    const Expr& size = x.shape()[NormalizeAxis(axis.integer(), x.rank())];
    values = builder.Call("broadcast_to", {values, Atom::Shape({size})});
  }
  return Aligned(builder, values, x, Atom::Tuple({axis}));
}

}  // namespace limber::compiler
