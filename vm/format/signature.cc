// Signatures as text.
#include "limber/signature.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace limber {
namespace {

std::string DimensionsText(const ValueType& type) {
  if (!type.dimensions) return "[...]";
  const auto append = [](std::string* out, const Dimension& dimension) {
    if (dimension.size) {
      absl::StrAppend(out, *dimension.size);
    } else {
      absl::StrAppend(out, dimension.text.empty() ? "?" : dimension.text);
    }
  };
  return "[" + absl::StrJoin(*type.dimensions, ", ", append) + "]";
}

}  // namespace

std::vector<std::string> ResultNames(const Signature& signature, size_t count) {
  std::vector<std::string> names = signature.result_names;
  if (names.size() == count && std::set(names.begin(), names.end()).size() == count) return names;
  names.clear();
  for (size_t i = 0; i < count; ++i) names.push_back(absl::StrCat("result_", i));
  return names;
}

std::string ToString(const ValueType& type) {
  const auto append = [](std::string* out, const ValueType& item) { *out += ToString(item); };
  switch (type.kind) {
    case ValueType::Kind::kTensor:
      return std::string(type.dtype ? Name(*type.dtype) : "tensor") + DimensionsText(type);
    case ValueType::Kind::kShape:
      return "shape" + DimensionsText(type);
    case ValueType::Kind::kScalar:
      return std::string(type.dtype ? Name(*type.dtype) : "scalar");
    case ValueType::Kind::kTuple:
      return "(" + absl::StrJoin(type.items, ", ", append) + ")";
    case ValueType::Kind::kFunction:
      return "function";
    case ValueType::Kind::kStrings:
      return "string" + DimensionsText(type);
    case ValueType::Kind::kSequence:
      return "sequence(" + absl::StrJoin(type.items, ", ", append) + ")";
    case ValueType::Kind::kOptional:
      return "optional(" + absl::StrJoin(type.items, ", ", append) + ")";
    case ValueType::Kind::kAny:
      break;
  }
  return "any";
}

std::string ToString(const Signature& signature) {
  std::string text = signature.name + "(";
  for (size_t i = 0; i < signature.most_arguments(); ++i) {
    const Parameter& parameter = signature.ParameterAt(i);
    absl::StrAppend(&text, i > 0 ? ", " : "", i < signature.parameters.size() ? "" : "optional ",
                    parameter.name, ": ", ToString(parameter.type));
  }
  return absl::StrCat(text, ") -> ", ToString(signature.result));
}

}  // namespace limber
