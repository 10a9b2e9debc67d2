// The items of a sequence `s` are called `s.0`, `s.1` and so on.
#include "tools/cli/results.h"

#include "absl/strings/str_cat.h"

namespace limber::tools::cli {
namespace {

using Kind = Value::Kind;

// A sequence, or an absent optional, counts as one result here.
void Flatten(const Value& value, const ValueType& type, std::vector<Result>& results) {
  const bool is_whole =
      type.kind == ValueType::Kind::kSequence || type.kind == ValueType::Kind::kOptional;
  if (value.is(Kind::kNone) && !is_whole) return;
  if (!value.is(Kind::kTuple) || is_whole) {
    results.push_back({"", value, type.dtype});
    return;
  }
  for (size_t i = 0; i < value.items().size(); ++i) {
    Flatten(value.items()[i], i < type.items.size() ? type.items[i] : ValueType(), results);
  }
}

}  // namespace

std::vector<Result> NamedResults(const Value& value, const Signature& signature) {
  std::vector<Result> whole;
  Flatten(value, signature.result, whole);
  std::vector<Result> results;
  for (size_t i = 0; const std::string& name : ResultNames(signature, whole.size())) {
    const Result& result = whole[i++];
    if (!result.value.is(Kind::kTuple) && !result.value.is(Kind::kNone))
      results.push_back({name, result.value, result.declared_dtype});
    for (size_t k = 0; k < result.value.items().size(); ++k)
      results.push_back({absl::StrCat(name, ".", k), result.value.items()[k]});
  }
  return results;
}

}  // namespace limber::tools::cli
