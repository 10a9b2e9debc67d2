// Keywords, defaults, and the conversion of each argument to its parameter's kind.

#include "compiler/ir/graph/arguments.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "compiler/ir/arith/printer.h"

namespace limber::compiler {
namespace {

using Kind = Parameter::Kind;

// The fields of a tuple, the values of a shape, or else the value alone.
Atoms Items(Builder& builder, const Atom& value, bool open_shapes) {
  if (open_shapes && value.type().Is(Type::Kind::kShape)) {
    return Atom::Scalars(builder.WithSymbols(value).shape()).fields();
  }
  if (!value.type().Is(Type::Kind::kTuple)) return {value};
  Atoms fields;
  for (size_t i = 0; i < value.type().fields.size(); ++i) {
    fields.push_back(builder.Field(value, static_cast<int>(i)));
  }
  return fields;
}

Atom ToScalar(Builder& builder, const Atom& value) {
  return Atom::Scalar(builder.WithSymbols(value).scalar());
}

Atom ToTensor(Builder& builder, const Atom& value) {
  if (value.Is(Atom::Kind::kScalar) && value.scalar()->operands.empty() &&
      !value.scalar().Is(ExprKind::kVariable)) {
    // A bare Python number is 32 bits wide, as in R.const.
    const Expr& number = value.scalar();
    if (number->dtype == DType::kFloat64) return Atom::Constant(Cast(DType::kFloat32, number));
    const Expr narrow = Cast(DType::kInt32, number);
    const bool fits = number->dtype == DType::kInt64 && narrow->integer == number->integer;
    return Atom::Constant(fits ? narrow : number);
  }
  const Type& type = value.type();
  if (!type.IsTensor() || value.Is(Atom::Kind::kType)) {
    Fail("needs a tensor, but got ", ToString(type));
  }
  if (!type.dtype || type.rank < 0) {
    Fail("needs a tensor of known dtype and rank, but got ", ToString(type),
         "; state them with R.match_cast");
  }
  return builder.WithSymbols(value);
}

Atom ToShape(Builder& builder, const Atom& value) {
  if (value.type().Is(Type::Kind::kShape)) {
    if (value.type().rank < 0) Fail("needs a shape of known rank; state it with R.match_cast");
    return builder.WithSymbols(value);
  }
  Exprs values;
  for (const Atom& item : Items(builder, value, false)) {
    const Expr dimension = ToScalar(builder, item).scalar();
    if (!IsInteger(dimension->dtype)) Fail("needs integers, but got ", ToString(dimension));
    values.push_back(Cast(DType::kInt64, dimension));
  }
  return Atom::Shape(std::move(values));
}

Atom ToDType(const Atom& value) {
  if (value.Is(Atom::Kind::kDType)) return value;
  if (!value.Is(Atom::Kind::kString)) Fail("needs a dtype, such as \"float32\"");
  if (value.text() == "void" || value.text().empty()) return Atom();
  const std::optional<DType> dtype = ParseDType(value.text());
  if (!dtype) Fail("needs a dtype, but \"", value.text(), "\" is not one");
  return Atom::OfDType(*dtype);
}

Atom ToType(const Atom& value) {
  if (value.Is(Atom::Kind::kType)) return value;
  if (value.Is(Atom::Kind::kDType)) return Atom::OfType(Type::Scalar(value.dtype()));  // T.int64.
  if (!value.Is(Atom::Kind::kTuple)) Fail("needs a type, such as R.Tensor((n,), \"float32\")");
  std::vector<Type> fields;
  for (const Atom& field : value.fields()) fields.push_back(ToType(field).type());
  return Atom::OfType(fields.size() == 1 ? fields[0] : Type::Tuple(std::move(fields)));
}

Atom Convert(Builder& builder, Kind kind, const Atom& value);

Atom ConvertEach(Builder& builder, Kind kind, const Atom& value) {
  Atoms items = Items(builder, value, kind == Kind::kScalar || kind == Kind::kInteger);
  for (Atom& item : items) item = Convert(builder, kind, item);
  return Atom::Tuple(std::move(items));
}

Atom Convert(Builder& builder, Kind kind, const Atom& value) {
  switch (kind) {
    case Kind::kTensor:
      return ToTensor(builder, value);
    case Kind::kTensors:
      return ConvertEach(builder, Kind::kTensor, value);
    case Kind::kShape:
      return ToShape(builder, value);
    case Kind::kScalar:
      return ToScalar(builder, value);
    case Kind::kScalars:
      return ConvertEach(builder, Kind::kScalar, value);
    case Kind::kInteger:
      return Atom::Scalar(value.integer());
    case Kind::kIntegers:
      return ConvertEach(builder, Kind::kInteger, value);
    case Kind::kFloat:
      return Atom::Float(value.real());
    case Kind::kBool:
      return Atom::Bool(value.boolean());
    case Kind::kString:
      if (!value.Is(Atom::Kind::kString)) Fail("needs a string");
      return value;
    case Kind::kDType:
      return ToDType(value);
    case Kind::kType:
      return ToType(value);
    case Kind::kTuple:
    case Kind::kRest:
      return ConvertEach(builder, Kind::kValue, value);
    case Kind::kValue:
      break;
  }
  if (value.Is(Atom::Kind::kType)) Fail("needs a value, but got a type");
  return value;
}

size_t FindParameter(const Operator& op, const std::string& keyword) {
  const auto found = std::ranges::find_if(op.parameters, [&](const Parameter& parameter) {
    return parameter.name == keyword || parameter.older_name == keyword;
  });
  if (found == op.parameters.end()) {
    const auto name = [](std::string* out, const Parameter& parameter) { *out += parameter.name; };
    Fail("has no parameter ", keyword, "; it takes ", absl::StrJoin(op.parameters, ", ", name));
  }
  return found - op.parameters.begin();
}

}  // namespace

Atoms BindArguments(Builder& builder, const Operator& op, Atoms positional,
                    const Builder::Keywords& keywords) {
  if (positional.size() > op.parameters.size()) {
    Fail("takes at most ", op.parameters.size(), " arguments, but got ", positional.size());
  }
  std::vector<std::optional<Atom>> given(positional.begin(), positional.end());
  given.resize(op.parameters.size());
  for (const auto& [keyword, value] : keywords) {
    std::optional<Atom>& slot = given[FindParameter(op, keyword)];
    if (slot) Fail("got two values for ", keyword);
    slot = value;
  }
  Atoms arguments;
  for (size_t i = 0; i < given.size(); ++i) {
    const Parameter& parameter = op.parameters[i];
    const std::optional<Atom>& value = given[i] ? given[i] : parameter.default_value;
    if (!value) Fail("needs an argument for ", parameter.name);
    try {
      const bool is_default = parameter.default_value == value;
      arguments.push_back(is_default && value->IsNone() ? *value
                                                        : Convert(builder, parameter.kind, *value));
    } catch (const CompileError& error) {
      FailAt(error.location(), "argument ", parameter.name, " ", error.what());
    }
  }
  return arguments;
}

}  // namespace limber::compiler
