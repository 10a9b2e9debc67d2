// Making, comparing and joining types.

#include "compiler/ir/graph/type.h"

#include <algorithm>
#include <utility>

#include "compiler/ir/arith/analyzer.h"

namespace limber::compiler {
namespace {

Type OfKind(Type::Kind kind, std::optional<DType> dtype, int rank) {
  Type type;
  type.kind = kind;
  type.dtype = dtype;
  type.rank = rank;
  return type;
}

Type WithDimensions(Type type, Exprs dimensions) {
  type.dimensions = std::move(dimensions);
  return type;
}

bool SameDimensions(const Type& a, const Type& b, const Analyzer& analyzer) {
  return a.dimensions && b.dimensions &&
         std::ranges::equal(*a.dimensions, *b.dimensions, [&](const Expr& x, const Expr& y) {
           return analyzer.CanProveEqual(x, y);
         });
}

// A callable is checked against its own signature when it is called, so only its result matters.
bool CallableImplies(const Type& type, const Type& wanted, const Analyzer& analyzer) {
  if (wanted.is_pure && !type.is_pure) return false;
  if (wanted.fields.empty()) return true;
  return type.fields.size() == wanted.fields.size() &&
         Implies(type.fields.back(), wanted.fields.back(), analyzer);
}

}  // namespace

Type Type::Tensor(DType dtype, Exprs shape) {
  const int rank = static_cast<int>(shape.size());
  return WithDimensions(TensorOfRank(dtype, rank), std::move(shape));
}

Type Type::TensorOfRank(std::optional<DType> dtype, int rank) {
  return OfKind(Kind::kTensor, dtype, rank);
}

Type Type::Shape(Exprs values) {
  const int rank = static_cast<int>(values.size());
  return WithDimensions(ShapeOfRank(rank), std::move(values));
}

Type Type::ShapeOfRank(int rank) { return OfKind(Kind::kShape, std::nullopt, rank); }

Type Type::Scalar(DType dtype) { return OfKind(Kind::kScalar, dtype, -1); }

Type Type::ScalarWithValue(const Expr& value) {
  return WithDimensions(Scalar(value->dtype), {value});
}

Type Type::Tuple(std::vector<Type> fields) {
  Type type = OfKind(Kind::kTuple, std::nullopt, -1);
  type.fields = std::move(fields);
  return type;
}

Type Type::Callable(std::vector<Type> parameters, Type result, bool is_pure) {
  Type type = OfKind(Kind::kCallable, std::nullopt, -1);
  type.fields = std::move(parameters);
  type.fields.push_back(std::move(result));
  type.is_pure = is_pure;
  return type;
}

void VisitDimensions(const Type& type, absl::FunctionRef<void(const Expr&)> visit) {
  if (type.dimensions) std::ranges::for_each(*type.dimensions, visit);
  for (const Type& field : type.fields) VisitDimensions(field, visit);
}

Type MapDimensions(const Type& type, absl::FunctionRef<Expr(const Expr&)> map) {
  Type result = type;
  if (result.dimensions) {
    for (Expr& dimension : *result.dimensions) dimension = map(dimension);
  }
  for (Type& field : result.fields) field = MapDimensions(field, map);
  return result;
}

Type EraseUndefined(const Type& type, absl::FunctionRef<bool(const Expr&)> is_defined) {
  Type result = type;
  const auto is_known = [&](const Expr& dimension) {
    return std::ranges::all_of(FreeVariables(dimension), is_defined);
  };
  if (type.dimensions && !std::ranges::all_of(*type.dimensions, is_known)) {
    result.dimensions.reset();
  }
  for (Type& field : result.fields) field = EraseUndefined(field, is_defined);
  return result;
}

bool Implies(const Type& type, const Type& wanted, const Analyzer& analyzer) {
  if (wanted.Is(Type::Kind::kAny) || type == wanted) return true;
  if (type.kind != wanted.kind) return false;
  if (type.Is(Type::Kind::kCallable)) return CallableImplies(type, wanted, analyzer);
  if (wanted.dtype && type.dtype != wanted.dtype) return false;
  if (wanted.rank >= 0 && type.rank != wanted.rank) return false;
  if (wanted.dimensions && !SameDimensions(type, wanted, analyzer)) return false;
  return std::ranges::equal(type.fields, wanted.fields,
                            [&](const Type& a, const Type& b) { return Implies(a, b, analyzer); });
}

bool Contradicts(const Type& a, const Type& b, const Analyzer& analyzer) {
  if (a.Is(Type::Kind::kAny) || b.Is(Type::Kind::kAny)) return false;
  if (a.kind != b.kind) return true;
  if (a.Is(Type::Kind::kCallable)) {
    return !a.fields.empty() && !b.fields.empty() && a.fields.size() != b.fields.size();
  }
  if (a.dtype && b.dtype && a.dtype != b.dtype) return true;
  if (a.rank >= 0 && b.rank >= 0 && a.rank != b.rank) return true;
  const auto may_equal = [&](const Expr& x, const Expr& y) {
    return !analyzer.CanProve(NotEqual(x, y));
  };
  if (a.dimensions && b.dimensions &&
      !std::ranges::equal(*a.dimensions, *b.dimensions, may_equal)) {
    return true;
  }
  return !std::ranges::equal(a.fields, b.fields, [&](const Type& x, const Type& y) {
    return !Contradicts(x, y, analyzer);
  });
}

Type Join(const Type& a, const Type& b, const Analyzer& analyzer) {
  if (a.kind != b.kind || (a.Is(Type::Kind::kTuple) && a.fields.size() != b.fields.size())) {
    return Type();
  }
  Type result = a;
  if (a.dtype != b.dtype) result.dtype.reset();
  if (a.Is(Type::Kind::kScalar) && !result.dtype) return Type();
  if (a.rank != b.rank) result.rank = -1;
  if (!SameDimensions(a, b, analyzer)) result.dimensions.reset();
  if (a.fields.size() != b.fields.size()) result.fields.clear();
  for (size_t i = 0; i < result.fields.size(); ++i) {
    result.fields[i] = Join(a.fields[i], b.fields[i], analyzer);
  }
  result.is_pure = a.is_pure && b.is_pure;
  return result;
}

}  // namespace limber::compiler
