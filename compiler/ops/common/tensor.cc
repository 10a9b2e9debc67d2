// The operators behind each method of Tensor.

#include "compiler/ops/common/tensor.h"

#include <limits>

#include "compiler/ir/arith/printer.h"
#include "compiler/ops/common/support.h"
#include "limber/value.h"
#include "vm/base/elements.h"

namespace limber::compiler {

Atom Number(const Atom& like, double value) { return Atom::Constant(Real(like.dtype(), value)); }

Operand::Operand(const Tensor& tensor) : value_(static_cast<const Atom&>(tensor)) {}

Atom Operand::Beside(const Tensor& other) const {
  if (const auto* number = std::get_if<double>(&value_)) return Number(other, *number);
  if (const auto* size = std::get_if<Expr>(&value_)) {
    return ScalarTensor(other.builder(), other.builder().analyzer().Simplify(*size), other.dtype());
  }
  return std::get<Atom>(value_);
}

Expr Tensor::size(int axis) const { return shape()[NormalizeAxis(axis, rank())]; }

Tensor Tensor::Apply(std::string_view operator_name, Atoms rest) const {
  rest.insert(rest.begin(), atom_);
  return {builder(), builder().Call(operator_name, std::move(rest))};
}

Tensor Tensor::As(DType dtype) const { return {builder(), Converted(builder(), atom_, dtype)}; }

Tensor Tensor::Wide() const { return As(Widened(dtype())); }

Tensor Tensor::Reals() const { return IsFloat(dtype()) ? *this : As(DType::kFloat64); }

Tensor Tensor::Filled(double value) const { return Apply("full_like", {Number(atom_, value)}); }

Tensor Tensor::Power(double exponent) const {
  if (exponent == 1) return *this;
  if (exponent == 2) return Apply("square");
  return exponent == 0.5 ? Apply("sqrt") : With("power", exponent);
}

Tensor Tensor::CheckedBelow(const Expr& size) const {
  return Positions(builder(), size).Taken(0, *this);
}

Expr Tensor::AsSize() const {
  return builder().WithSymbols(As(DType::kInt64).Reshaped({1}).Apply("tensor_to_shape")).shape()[0];
}

Tensor Tensor::Reshaped(const Exprs& shape) const {
  if (builder().analyzer().Simplify(shape) == atom_.shape()) return *this;
  return {builder(), Reshape(builder(), atom_, shape)};
}

Tensor Tensor::Regrouped(int count, const Exprs& sizes) const {
  Exprs regrouped(shape().begin(), shape().begin() + NormalizeAxis(-count, rank()));
  regrouped.insert(regrouped.end(), sizes.begin(), sizes.end());
  return Reshaped(regrouped);
}

Tensor Tensor::Swapped(int axis, int other_axis) const {
  std::vector<int64_t> order = AxisRange(0, rank()).integers();
  int64_t& first = order[NormalizeAxis(axis, rank())];
  int64_t& second = order[NormalizeAxis(other_axis, rank())];
  if (first == second) return *this;
  std::swap(first, second);
  return Apply("permute_dims", {Atom::Integers(order)});
}

Tensor Tensor::Part(int axis, const Expr& begin, const Expr& count) const {
  const Analyzer& analyzer = builder().analyzer();
  const Expr first = analyzer.Simplify(begin);
  const Expr end = analyzer.Simplify(begin + count);
  if (first.IsLiteral(0) && analyzer.CanProveEqual(end, size(axis))) return *this;
  builder().Require(LessEqual(end, size(axis)), "an axis needs {0} positions, but has only {1}",
                    end, size(axis));
  Exprs exact = shape();
  exact[NormalizeAxis(axis, rank())] = count;
  return Apply("strided_slice", {Atom::Scalar(axis), Atom::Scalar(first), Atom::Scalar(end)})
      .Reshaped(exact);
}

Tensor Tensor::At(int axis, const Expr& position) const {
  return Taken(axis, {builder(), ScalarTensor(builder(), position, DType::kInt64)});
}

Tensor Tensor::Resized(int axis, const Expr& count, double value) const {
  const Expr added = builder().analyzer().Simplify(count - size(axis));
  if (added.IsLiteral(0)) return *this;
  const int resized = NormalizeAxis(axis, rank());
  Exprs widths(2 * shape().size(), Expr(0));
  widths[2 * resized + 1] = added;
  return Apply("nn.pad", {Atom::Scalars(widths), Atom::String("constant"), Atom::Float(value)});
}

Tensor Where(const Tensor& condition, const Tensor& if_true, const Operand& if_false) {
  return condition.Apply("where", {if_true, if_false.Beside(if_true)});
}

Tensor MatrixProduct(const Tensor& left, const Tensor& right) {
  RequireSameDType(left, right);
  return left.Apply("matmul", {right, WideResult(left.dtype())});
}

Tensor Joined(int axis, const std::vector<Tensor>& parts) {
  if (parts.size() == 1) return parts[0];
  Builder& builder = parts[0].builder();
  return {builder, builder.Call("concat", {Atom::Tuple(Atoms(parts.begin(), parts.end())),
                                           Atom::Scalar(axis)})};
}

Tensor Zeros(Builder& builder, const Exprs& shape, DType dtype) {
  return {builder,
          builder.Call("zeros", {Atom::Shape(RequireSizes(builder, shape)), Atom::OfDType(dtype)})};
}

Tensor Positions(Builder& builder, const Expr& count) {
  const Exprs shape = RequireSizes(builder, {count});
  return Tensor(builder, builder.Call("arange", {Atom::Scalar(shape[0])})).Reshaped(shape);
}

Tensor Positions(Builder& builder, const Expr& count, int axis, int rank) {
  Exprs shape(rank, Expr(1));
  shape[axis] = count;
  return Positions(builder, count).Reshaped(shape);
}

Tensor TensorOf(Builder& builder, const Expr& value, DType dtype) {
  return {builder, ScalarTensor(builder, builder.analyzer().Simplify(value), dtype)};
}

Atom NewConstant(DType dtype, const std::vector<int64_t>& shape, std::string name) {
  absl::StatusOr<Value> tensor = Value::NewTensor(dtype, shape);
  if (!tensor.ok()) Fail(tensor.status().message());
  return Atom::Constant(*std::move(tensor), std::move(name));
}

Tensor ConstantVector(Builder& builder, DType dtype, const std::vector<double>& values) {
  const Atom constant = NewConstant(dtype, {std::ssize(values)});
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    StoreReal(dtype, constant.tensor().data(), i, values[i]);
  }
  return {builder, constant};
}

}  // namespace limber::compiler
