// A tensor that knows its builder, so that an operator with much arithmetic reads as its formula.

#ifndef LIMBER_COMPILER_OPS_COMMON_TENSOR_H_
#define LIMBER_COMPILER_OPS_COMMON_TENSOR_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "compiler/ir/graph/builder.h"
#include "compiler/ops/common/support.h"

namespace limber::compiler {

class Tensor;

// A tensor, or a number that takes the dtype of the tensor it meets.
class Operand {
 public:
  Operand(const Tensor& tensor);               // NOLINT
  Operand(double number) : value_(number) {}   // NOLINT
  Operand(const Expr& size) : value_(size) {}  // NOLINT

  Atom Beside(const Tensor& other) const;

 private:
  std::variant<Atom, double, Expr> value_;
};

// Each method emits operators. A negative axis counts from the end.
class Tensor {
 public:
  Tensor(Builder& builder, Atom atom) : builder_(&builder), atom_(std::move(atom)) {}
  operator const Atom&() const { return atom_; }  // NOLINT

  Builder& builder() const { return *builder_; }
  DType dtype() const { return atom_.dtype(); }
  const Exprs& shape() const { return atom_.shape(); }
  int rank() const { return atom_.rank(); }
  Expr size(int axis) const;

  // The operator of that name, on this tensor and then `rest`.
  Tensor Apply(std::string_view operator_name, Atoms rest = {}) const;
  Tensor With(std::string_view operator_name, const Operand& other) const {
    return Apply(operator_name, {other.Beside(*this)});
  }

  Tensor As(DType dtype) const;
  Tensor Wide() const;   // In the dtype to accumulate in.
  Tensor Reals() const;  // Integers as float64, and floats as they are.
  Tensor Filled(double value) const;
  Tensor AtLeast(const Operand& bound) const { return With("maximum", bound); }
  Tensor AtMost(const Operand& bound) const { return With("minimum", bound); }
  Tensor Equals(const Operand& other) const { return With("equal", other); }
  Tensor Power(double exponent) const;
  // With `replacement` wherever `condition` holds.
  Tensor Except(const Tensor& condition, const Operand& replacement) const {
    return condition.Apply("where", {replacement.Beside(*this), atom_});
  }
  // These indices, with an error at run time unless all are from 0 to below `size`.
  Tensor CheckedBelow(const Expr& size) const;
  // The only element, as a size that is read when the program runs.
  Expr AsSize() const;

  Tensor Reshaped(const Exprs& shape) const;
  // With `sizes` in place of the last `count` axes.
  Tensor Regrouped(int count, const Exprs& sizes) const;
  Tensor Expanded(int axis) const { return Apply("expand_dims", {Atom::Scalar(axis)}); }
  Tensor Swapped(int axis, int other_axis) const;
  Tensor Permuted(const std::vector<int64_t>& axes) const {
    return Apply("permute_dims", {Atom::Integers(axes)});
  }

  // `count` positions from `begin` on, which must exist.
  Tensor Part(int axis, const Expr& begin, const Expr& count) const;
  // One position, without its axis.
  Tensor At(int axis, const Expr& position) const;
  // Cut to `count` positions, or filled up to that many with `value`.
  Tensor Resized(int axis, const Expr& count, double value = 0) const;
  Tensor Taken(int axis, const Tensor& positions) const {
    return Apply("take", {positions, Atom::Scalar(axis)});
  }
  Tensor Sum(int axis) const { return Apply("sum", {Atom::Scalar(axis)}); }
  // A reduction that leaves the axis, with size 1.
  Tensor Along(std::string_view reduction, int axis) const {
    return Along(reduction, Atom::Scalar(axis));
  }
  Tensor Along(std::string_view reduction, const Atom& axes) const {
    return Apply(reduction, {axes, Atom::Bool(true)});
  }

  Tensor operator+(const Operand& other) const { return With("add", other); }
  Tensor operator-(const Operand& other) const { return With("subtract", other); }
  Tensor operator*(const Operand& other) const { return With("multiply", other); }
  Tensor operator/(const Operand& other) const { return With("divide", other); }
  Tensor operator%(const Operand& other) const { return With("floor_mod", other); }
  Tensor operator<(const Operand& other) const { return With("less", other); }
  Tensor operator<=(const Operand& other) const { return With("less_equal", other); }
  Tensor operator>(const Operand& other) const { return With("greater", other); }
  Tensor operator>=(const Operand& other) const { return With("greater_equal", other); }
  Tensor operator&(const Operand& other) const { return With("bitwise_and", other); }
  Tensor operator|(const Operand& other) const { return With("bitwise_or", other); }
  Tensor operator^(const Operand& other) const { return With("bitwise_xor", other); }
  Tensor operator>>(const Operand& other) const { return With("right_shift", other); }
  Tensor operator-() const { return Apply("negative"); }

 private:
  Builder* builder_;
  Atom atom_;
};

Tensor Where(const Tensor& condition, const Tensor& if_true, const Operand& if_false);
// The product of 16-bit floats is float32.
Tensor MatrixProduct(const Tensor& left, const Tensor& right);
Tensor Joined(int axis, const std::vector<Tensor>& parts);
Tensor Zeros(Builder& builder, const Exprs& shape, DType dtype);
// The int64 values from 0 to below `count`.
Tensor Positions(Builder& builder, const Expr& count);
// The same along `axis`, with size 1 on the other axes of `rank`.
Tensor Positions(Builder& builder, const Expr& count, int axis, int rank);
// `value` as a constant of rank 0, in the dtype of `like`.
Atom Number(const Atom& like, double value);
// An integer, perhaps symbolic, as a tensor of rank 0.
Tensor TensorOf(Builder& builder, const Expr& value, DType dtype);
Tensor ConstantVector(Builder& builder, DType dtype, const std::vector<double>& values);
// An uninitialised constant, for the caller to fill before anything else sees it.
Atom NewConstant(DType dtype, const std::vector<int64_t>& shape, std::string name = "");

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_OPS_COMMON_TENSOR_H_
