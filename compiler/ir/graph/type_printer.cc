// Writes types, leaving out each part that is unknown.

#include "compiler/ir/graph/type_printer.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/ir/arith/printer.h"
#include "compiler/ir/arith/python_text.h"

namespace limber::compiler {
namespace {

using Texts = std::vector<std::string>;

// `R.Tensor` with no arguments, `R.Tensor(a, b)` with some.
std::string Applied(const char* name, const Texts& arguments) {
  return arguments.empty() ? name : absl::StrCat(name, "(", absl::StrJoin(arguments, ", "), ")");
}

Texts TensorArguments(const Type& type, const Texts& dimensions) {
  Texts arguments;
  if (type.dimensions) {
    arguments.push_back(TupleText(dimensions));
  } else if (type.rank >= 0) {
    arguments.push_back(absl::StrCat("ndim=", type.rank));
  }
  if (type.dtype) arguments.push_back((type.dimensions ? "" : "dtype=") + Quote(Name(*type.dtype)));
  return arguments;
}

Texts CallableArguments(const Type& type, Texts fields) {
  Texts arguments;
  if (!fields.empty()) {
    const std::string result = fields.back();
    fields.pop_back();
    arguments = {TupleText(fields), result};
  }
  // A callable is pure by default only if its parameters are given.
  if (type.is_pure == type.fields.empty()) {
    arguments.emplace_back(type.is_pure ? "purity=True" : "purity=False");
  }
  return arguments;
}

}  // namespace

std::string TypeText(const Type& type, absl::FunctionRef<std::string(const Expr&)> spell) {
  Texts parts;
  for (const Expr& dimension : type.dimensions.value_or(Exprs())) parts.push_back(spell(dimension));
  for (const Type& field : type.fields) parts.push_back(TypeText(field, spell));
  switch (type.kind) {
    case Type::Kind::kTensor:
      return Applied("R.Tensor", TensorArguments(type, parts));
    case Type::Kind::kShape:
      if (type.dimensions) return absl::StrCat("R.Shape([", absl::StrJoin(parts, ", "), "])");
      return type.rank < 0 ? "R.Shape" : absl::StrCat("R.Shape(ndim=", type.rank, ")");
    case Type::Kind::kScalar:
      if (type.dimensions) return absl::StrCat("R.Prim(value=", parts[0], ")");
      return type.dtype ? absl::StrCat("R.Prim(", Quote(Name(*type.dtype)), ")") : "R.Prim";
    case Type::Kind::kTuple:
      return absl::StrCat("R.Tuple(", absl::StrJoin(parts, ", "), ")");
    case Type::Kind::kCallable:
      return Applied("R.Callable", CallableArguments(type, parts));
    case Type::Kind::kAny:
      break;
  }
  return "R.Any";
}

std::string ToString(const Type& type) {
  return TypeText(type, [](const Expr& dimension) { return ToString(dimension); });
}

}  // namespace limber::compiler
