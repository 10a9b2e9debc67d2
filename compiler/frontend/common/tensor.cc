// The operators behind each method of Tensor.

#include "compiler/frontend/common/tensor.h"

#include <limits>

#include "compiler/ir/arith/printer.h"
#include "compiler/ops/common/support.h"
#include "limber/value.h"
#include "vm/base/elements.h"

namespace limber::compiler::onnx {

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

Tensor ConstantVector(Builder& builder, DType dtype, const std::vector<double>& values) {
  const Atom constant = NewConstant(dtype, {std::ssize(values)});
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    StoreReal(dtype, constant.tensor().data(), i, values[i]);
  }
  return {builder, constant};
}

Tensor StoredInput(NodeView& node, int position) {
  return {node.builder(), node.StoredInput(position)};
}

Tensor TensorInput(NodeView& node, int position) { return {node.builder(), node.Input(position)}; }

Tensor InputOfRank(NodeView& node, int position, int rank) {
  Tensor input = TensorInput(node, position);
  if (input.rank() != rank) {
    Fail("input ", position, " has the shape ", ToString(input.shape()), ", but must have rank ",
         rank);
  }
  return input;
}

Tensor InputOfShape(NodeView& node, int position, const Exprs& shape) {
  const Tensor input = InputOfRank(node, position, static_cast<int>(shape.size()));
  for (int axis = 0; axis < input.rank(); ++axis) {
    node.builder().RequireEqual(
        input.size(axis), shape[axis],
        absl::StrCat("axis ", axis, " of input ", position, " has the wrong size"));
  }
  return input.Reshaped(shape);
}

int64_t CountAttribute(NodeView& node, const std::string& name, int64_t least,
                       std::optional<int64_t> fallback) {
  constexpr int64_t kMost = std::numeric_limits<int32_t>::max();
  const int64_t count = node.Int(name, fallback);
  if (count < least || count > kMost) {
    Fail(name, " is ", count, ", but must be from ", least, " to ", kMost);
  }
  return count;
}

std::optional<double> OptionalFloat(NodeView& node, const std::string& name) {
  const std::optional<Atom> given = node.FindAttribute(name, Atom::Kind::kScalar);
  return given ? std::optional(given->real()) : std::nullopt;
}

Exprs ShapeAttribute(NodeView& node, const std::string& name) {
  const std::optional<Atom> given = node.FindAttribute(name, Atom::Kind::kTuple);
  if (!given) Fail("the attribute ", name, " is missing");
  const std::vector<int64_t> sizes = given->integers();
  if (sizes.size() > kMaxRank) Fail(name, " has more than ", kMaxRank, " sizes");
  return RequireSizes(node.builder(), Exprs(sizes.begin(), sizes.end()));
}

void RequireDefault(NodeView& node, const std::string& name, double value) {
  if (node.Float(name, value) != value) Fail(name, " is supported only as ", value);
}

}  // namespace limber::compiler::onnx
