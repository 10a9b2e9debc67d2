// Type annotations: those of Relax values, and those of a kernel's buffers and scalars.

#include <string_view>
#include <utility>

#include "compiler/frontend/script/terms/vocabulary.h"
#include "limber/value.h"

namespace limber::compiler::script {
namespace {

constexpr int kMaxTypeParts = 1 << 16;

void CountParts(const Type& type, int depth, int& parts) {
  if (depth > kMaxNesting) Fail("tuples are nested more than ", kMaxNesting, " deep");
  if (++parts > kMaxTypeParts) Fail("a tuple may have at most ", kMaxTypeParts, " fields in all");
  for (const Type& field : type.fields) CountParts(field, depth + 1, parts);
}

void CheckRank(int64_t rank) {
  if (rank < -1 || rank > kMaxRank)
    Fail("the rank must be from 0 to ", kMaxRank, ", but is ", rank);
}

Exprs ToDimensions(Evaluator& evaluator, const Term& term) {
  Exprs shape = evaluator.ToShape(term);
  CheckRank(std::ssize(shape));
  for (const Expr& dimension : shape) {
    if (const int64_t size = dimension.AsInteger().value_or(0); size < 0) {
      Fail("a dimension cannot be ", size, "; give one of unknown size a name, like \"n\"");
    }
  }
  return shape;
}

Type WithShape(Evaluator& evaluator, Type type, const Term& shape, const Term& rank) {
  const int64_t given_rank = IsNone(rank) ? -1 : ToInteger(rank);
  CheckRank(given_rank);
  type.rank = static_cast<int>(given_rank);
  if (IsNone(shape)) return type;
  Exprs dimensions = ToDimensions(evaluator, shape);
  type.rank = static_cast<int>(dimensions.size());
  if (given_rank >= 0 && given_rank != type.rank) {
    Fail("ndim is ", given_rank, ", but the shape has ", type.rank, " dimensions");
  }
  type.dimensions = std::move(dimensions);
  return type;
}

std::optional<DType> ToOptionalDType(const Term& term) {
  const bool is_void =
      term.Is(Atom::Kind::kString) && (ToText(term).empty() || ToText(term) == "void");
  return IsNone(term) || is_void ? std::nullopt : std::optional(ToDType(term));
}

Type TensorType(Evaluator& evaluator, const Arguments& arguments) {
  Terms terms = arguments.Bind({"shape", "dtype", "vdevice", "ndim"}, 0);
  if (terms[0].Is(Atom::Kind::kString) && IsNone(terms[1])) std::swap(terms[0], terms[1]);
  return WithShape(evaluator, Type::TensorOfRank(ToOptionalDType(terms[1]), -1), terms[0],
                   terms[3]);
}

Type ShapeType(Evaluator& evaluator, const Arguments& arguments) {
  const Terms terms = arguments.Bind({"values", "ndim"}, 0);
  return WithShape(evaluator, Type::ShapeOfRank(-1), terms[0], terms[1]);
}

Type ScalarType(Evaluator& evaluator, const Arguments& arguments) {
  const Terms terms = arguments.Bind({"dtype", "value"}, 0);
  const std::optional<DType> dtype = ToOptionalDType(terms[0]);
  if (IsNone(terms[1])) return {.kind = Type::Kind::kScalar, .dtype = dtype};
  const Expr value = evaluator.ToSymbolic(terms[1], /*is_size=*/false);
  if (dtype && *dtype != value->dtype) {
    Fail("the value of an R.Prim(\"", std::string(Name(*dtype)), "\") cannot be ",
         Describe(Term{value}));
  }
  return Type::ScalarWithValue(value);
}

std::vector<Type> ToTypes(Evaluator& evaluator, const Terms& terms) {
  std::vector<Type> types;
  int parts = 0;
  for (const Term& term : terms) CountParts(types.emplace_back(ToType(evaluator, term)), 1, parts);
  return types;
}

Type TupleType(Evaluator& evaluator, const Arguments& arguments) {
  const Terms& fields = arguments.positional;
  if (!arguments.keywords.empty()) Fail("R.Tuple takes its fields by position");
  const bool is_one_list = fields.size() == 1 && fields[0].As<Sequence>() != nullptr;
  return Type::Tuple(ToTypes(evaluator, is_one_list ? ToItems(fields[0]) : fields));
}

Type CallableType(Evaluator& evaluator, const Arguments& arguments) {
  const Terms terms = arguments.Bind({"params", "ret", "purity", "derive_func"}, 0);
  const bool has_parameters = !IsNone(terms[0]);
  Type type = {.kind = Type::Kind::kCallable,
               .is_pure = IsNone(terms[2]) ? has_parameters : ToBool(terms[2])};
  if (!has_parameters) return type;
  Terms fields = terms[0].As<Sequence>() != nullptr ? ToItems(terms[0]) : Terms{terms[0]};
  fields.push_back(terms[1]);
  type.fields = ToTypes(evaluator, fields);
  return type;
}

Type AnyType(Evaluator&, const Arguments& arguments) {
  arguments.Bind({}, 0);
  return {};
}

struct Constructor {
  std::string_view name;
  Type (*make)(Evaluator&, const Arguments&);
};

constexpr Constructor kConstructors[] = {
    {"R.Tensor", TensorType}, {"R.Shape", ShapeType},       {"R.Prim", ScalarType},
    {"R.Tuple", TupleType},   {"R.Callable", CallableType}, {"R.Any", AnyType},
    {"R.Object", AnyType},    {"I.StringType", AnyType},    {"T.Tuple", TupleType}};

}  // namespace

std::optional<Term> CallTypeConstructor(Evaluator& evaluator, const Arguments& arguments) {
  if (arguments.callee == "T.Buffer") return Term{ToBuffer(evaluator, "", arguments)};
  for (const auto& [name, make] : kConstructors) {
    if (name == arguments.callee) return Term{Atom::OfType(make(evaluator, arguments))};
  }
  return std::nullopt;
}

std::vector<std::string> TypeNames() {
  std::vector<std::string> names = {"T.Buffer"};
  for (const Constructor& constructor : kConstructors) names.emplace_back(constructor.name);
  return names;
}

Type ToType(Evaluator& evaluator, const Term& term) {
  if (term.Is(Atom::Kind::kType)) return term.As<Atom>()->type();
  if (IsNone(term)) return Type::Tuple({});
  if (term.As<Sequence>() != nullptr) return Type::Tuple(ToTypes(evaluator, ToItems(term)));
  const Path* path = term.As<Path>();
  if (path == nullptr) Fail("expected a type, but got ", Describe(term));
  if (const std::optional<DType> dtype = DTypeOfPath(path->text)) return Type::Scalar(*dtype);
  for (const auto& [name, make] : kConstructors) {
    if (name == path->text) return make(evaluator, {path->text});
  }
  Fail(path->text, " is not a type or a value", Suggestion(path->text, TypeNames()));
}

Buffer ToBuffer(Evaluator& evaluator, const std::string& name, Arguments arguments) {
  arguments.Ignore({"align", "offset_factor", "scope", "layout"});
  const Terms terms = arguments.Bind({"shape", "dtype", "elem_offset"}, 1);
  // A variable only accepts whatever offset the tensor has, and every tensor's is 0.
  if (!IsNone(terms[2])) {
    const Expr offset = evaluator.ToSymbolic(terms[2]);
    if (!offset.Is(ExprKind::kVariable) && !offset.IsLiteral(0))
      Fail("a buffer cannot start at an offset");
  }
  return MakeBuffer(name, IsNone(terms[1]) ? DType::kFloat32 : ToDType(terms[1]),
                    ToDimensions(evaluator, terms[0]));
}

std::optional<Declaration> ScalarAnnotation(const Term& term) {
  if (term.IsPath("T.size")) return Declaration{DType::kInt64, true};
  if (const Declaration* declaration = term.As<Declaration>()) return *declaration;
  const std::optional<DType> dtype =
      term.As<Path>() != nullptr ? DTypeOfPath(term.As<Path>()->text) : std::nullopt;
  return dtype ? std::optional(Declaration{*dtype, false}) : std::nullopt;
}

void CheckTupleSize(const std::vector<const Type*>& fields) {
  int parts = 0;
  for (const Type* field : fields) CountParts(*field, 1, parts);
}

}  // namespace limber::compiler::script
