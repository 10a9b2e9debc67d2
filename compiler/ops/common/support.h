// What the definitions of tensor operators share: parameters, axes, sizes and 16-bit floats.

#ifndef LIMBER_COMPILER_OPS_COMMON_SUPPORT_H_
#define LIMBER_COMPILER_OPS_COMMON_SUPPORT_H_

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/ir/graph/builder.h"

namespace limber::compiler {

// No tensor is this long. Programs write the extreme integers for "to the end", and arithmetic on
// those would overflow.
inline constexpr int64_t kBeyondAnySize = int64_t{1} << 60;

Parameter TensorParameter(std::string name);
Parameter AxisParameter(int64_t default_axis);
// A parameter that defaults to None.
Parameter OptionalParameter(std::string name, Parameter::Kind kind);
Parameter StringParameter(std::string name, std::string default_text);
// Which of `choices` the string `given` is. Fails, naming the parameter, if it is none.
int Choice(const Atom& given, const char* name, const std::vector<std::string>& choices);

// The axis counted from 0, where a negative one counts from the end. Fails if there is none such.
int NormalizeAxis(int64_t axis, int rank);
// The same for a tuple of distinct axes, in their given order. None stands for all.
std::vector<int> NormalizeAxes(const Atom& axes, int rank);
bool HasAxis(const std::vector<int>& axes, int axis);
// The tuple of axes from `begin` to below `end`.
Atom AxisRange(int begin, int end);
// The shape of `x` without `axes`, or with 1 in their places.
Exprs ReducedShape(const Atom& x, const Atom& axes, bool keeps_axes);

// The value of an integer scalar of any width, as an int64.
Expr IndexValue(const Expr& scalar);
// `sizes` simplified, with a check that none is negative.
Exprs RequireSizes(Builder& builder, const Exprs& sizes);
// `values[index]`, for an index that is in range.
Expr SelectAt(const Exprs& values, const Expr& index);
// Whether 0 <= position < size.
Expr IsWithin(const Expr& position, const Expr& size);
// `value` where a condition on indices holds. Elsewhere it is not evaluated.
Expr ValueOr(const Expr& condition, const Expr& value, const Expr& fallback);

void RequireIndices(const Atom& indices);
void RequireSameDType(const Atom& a, const Atom& b);
void RequireFloat(const Atom& tensor);
DType DTypeOr(const Atom& optional_dtype, DType fallback);

// The dtype to accumulate in: float32 for the 16-bit floats, and otherwise `dtype` itself.
DType Widened(DType dtype);
// The out_dtype that keeps a product of `dtype` from being rounded: that, or None if it is `dtype`.
Atom WideResult(DType dtype);
// The dtype to accumulate in for a mean, where neither the sum nor the count of narrow integers
// fits their dtype.
DType MeanDType(DType dtype);
// The operation that multiplies values of `dtype`. The product of bools is their least.
ExprKind Multiplication(DType dtype);
// Whether these are integers of 8 or 16 bits, whose product is summed in int32.
bool IsNarrowProduct(const Atom& left, const Atom& right, DType result);
// Whether a tile of a product can hold `dtype`. Narrower weights are widened as they are used.
inline bool IsWide(DType dtype) { return ByteSize(dtype) >= ByteSize(DType::kFloat32); }

// These three emit nothing when there is nothing to do.
Atom Converted(Builder& builder, const Atom& tensor, DType dtype);
Atom Widen(Builder& builder, const Atom& tensor);
Atom ScalarTensor(Builder& builder, const Expr& value, DType dtype);

// A reshape to exactly `shape`, in which 0 means 0.
Atom Reshape(Builder& builder, const Atom& tensor, const Exprs& shape);
// `tensor` with its axis `from` taken out, and put back as the axis `to`.
Atom MoveAxis(Builder& builder, const Atom& tensor, int from, int to);
// A reshape that merges the axes before `axis` into rows, and the rest into columns.
Atom AsMatrix(Builder& builder, const Atom& tensor, int axis);
// The int64 positions along `axis` of `shape`, shaped to broadcast against it.
Atom PositionsAlong(Builder& builder, const Exprs& shape, int axis);
// `weight`, which has the sizes of `x` at `given_axes`, laid out to broadcast against `x`.
Atom Aligned(Builder& builder, Atom weight, const Atom& x, const Atom& given_axes);
// The same for one axis, except that a single value serves the whole of it.
Atom PerChannel(Builder& builder, Atom values, const Atom& x, const Atom& axis);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_OPS_COMMON_SUPPORT_H_
