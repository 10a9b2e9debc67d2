// limber run: one call, with its results printed or saved.

#include "absl/strings/str_cat.h"
#include "limber/elements.h"
#include "limber/virtual_machine.h"
#include "tools/cli/commands.h"
#include "tools/cli/deferred_signals.h"
#include "tools/cli/inputs.h"
#include "tools/cli/model.h"
#include "tools/common/failure.h"
#include "tools/common/numpy_files.h"

namespace limber::tools::cli {
namespace {

using Kind = Value::Kind;

struct Result {
  std::string name;
  Value value;
  std::optional<DType> declared_dtype;
};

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

}  // namespace

void RunCommand(const Options& options) {
  RequireSeparateOutput(options);
  const EntryPoint function = OpenFunction(options);
  const std::vector<Value> arguments = ReadInputs(function.signature(), options);
  VirtualMachine machine({.threads = options.threads});
  const std::vector<Result> results =
      NamedResults(OrFail(machine.Call(function, arguments)), function.signature());

  std::vector<NamedArray> arrays;
  for (const Result& result : results) {
    if (!options.output.empty()) {
      arrays.push_back({result.name, About(result.name, [&] {
                          return AsArray(result.value, result.declared_dtype);
                        })});
      continue;
    }
    absl::PrintF("%s: %s\n", result.name, Describe(result.value));
    if (result.value.is_tensor() || result.value.is_strings())
      absl::PrintF("%s\n", FormatElements(result.value));
  }
  if (options.output.empty()) return;
  const DeferredSignals deferred;
  WriteNpz(options.output, arrays);
}

}  // namespace limber::tools::cli
