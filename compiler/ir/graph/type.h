// The types of graph IR values. Each part of a type may be unknown.

#ifndef LIMBER_COMPILER_IR_GRAPH_TYPE_H_
#define LIMBER_COMPILER_IR_GRAPH_TYPE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/ir/arith/expr.h"

namespace limber::compiler {

class Analyzer;

struct Type {
  enum class Kind : uint8_t { kAny, kTensor, kShape, kScalar, kTuple, kCallable };

  Kind kind = Kind::kAny;
  std::optional<DType> dtype;  // Of a tensor or a scalar.
  int rank = -1;               // Of a tensor or a shape.
  // A tensor's dimensions, a shape's values, or a scalar's one value.
  std::optional<Exprs> dimensions;
  // A tuple's fields. A callable's parameters and then its result, or nothing if unknown.
  std::vector<Type> fields;
  bool is_pure = true;  // Of a callable.

  static Type Tensor(DType dtype, Exprs shape);
  static Type TensorOfRank(std::optional<DType> dtype, int rank);
  static Type Shape(Exprs values);
  static Type ShapeOfRank(int rank);
  static Type Scalar(DType dtype);
  static Type ScalarWithValue(const Expr& value);
  static Type Tuple(std::vector<Type> fields);
  static Type Callable(std::vector<Type> parameters, Type result, bool is_pure);

  bool Is(Kind other) const { return kind == other; }
  bool IsTensor() const { return kind == Kind::kTensor; }

  friend bool operator==(const Type&, const Type&) = default;
};

// As a script writes it, for messages: `R.Tensor((n, 4), "float32")`.
std::string ToString(const Type& type);

// Meets every dimension, through tuples and callables.
void VisitDimensions(const Type& type, absl::FunctionRef<void(const Expr&)> visit);
Type MapDimensions(const Type& type, absl::FunctionRef<Expr(const Expr&)> map);

// Forgets each shape that uses a variable for which `is_defined` is false, keeping rank and dtype.
Type EraseUndefined(const Type& type, absl::FunctionRef<bool(const Expr&)> is_defined);

// Whether every value of `type` is provably a value of `wanted`.
bool Implies(const Type& type, const Type& wanted, const Analyzer& analyzer);
// Whether provably no value has both types.
bool Contradicts(const Type& a, const Type& b, const Analyzer& analyzer);
// The most exact type that both imply.
Type Join(const Type& a, const Type& b, const Analyzer& analyzer);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_IR_GRAPH_TYPE_H_
