// A caller sees strings in place of their numbers, and a sequence as a tuple.

#include "compiler/frontend/onnx/boundary.h"

#include <utility>

#include "limber/value.h"
#include "vm/base/elements.h"
#include "vm/format/builtin_names.h"

namespace limber::compiler::onnx {

Atoms Boundary::WithStrings(const Atom& value) {
  if (strings_.empty()) {
    strings_ = import_.strings.Table();
    strings_.insert(strings_.begin(), CallBuiltin(import_.builder, builtin_name::kStringTable, {}));
  }
  Atoms arguments = strings_;
  arguments.insert(arguments.begin(), value);
  return arguments;
}

Atom Boundary::Enter(const Atom& input) {
  const auto found = model_.unusual_inputs.find(input.text());
  if (found == model_.unusual_inputs.end()) return input;
  const auto& [outline, narrow] = found->second;
  Builder& builder = import_.builder;
  builder.set_location({.node = input.text(), .operation = "input"});
  if (narrow != nullptr)
    return import_.narrow.Converted({builder, input}, *narrow, /*saturates=*/false);
  if (!outline.is_text) return import_.outlines.Set(input, outline);
  Atoms arguments = WithStrings(input);
  arguments.push_back(Atom::String("parameter " + input.text() + " of main"));
  return import_.outlines.Cast(
      builder.Call("alias", {CallBuiltin(builder, builtin_name::kNumberStrings, arguments)}, {},
                   input.text()),
      outline);
}

Atom Boundary::Leave(const Atom& output) {
  const Outline outline = import_.outlines.Of(output);
  const Atom value = outline.is_sequence
                         ? CallBuiltin(import_.builder, builtin_name::kSequenceToTuple, {output})
                         : output;
  return outline.is_text
             ? CallBuiltin(import_.builder, builtin_name::kLookUpStrings, WithStrings(value))
             : value;
}

std::optional<ValueType> Boundary::Describe(const Atom& output) const {
  const Outline outline = import_.outlines.Of(output);
  if (outline.is_tensor() && !outline.is_text && outline.keys.empty()) return std::nullopt;
  ValueType type = DescribeOutline(outline);
  type.has_integer_keys = !outline.keys.empty() && !outline.has_text_keys;
  for (const int64_t key : outline.keys)
    type.keys.push_back(outline.has_text_keys ? import_.strings.Text(key) : absl::StrCat(key));
  return type;
}

ValueType DescribeOutline(const Outline& outline) {
  using Kind = ValueType::Kind;
  if (outline.is_optional)
    return {.kind = Kind::kOptional, .items = {DescribeOutline(outline.Present())}};
  if (outline.is_sequence)
    return {.kind = Kind::kSequence, .items = {DescribeOutline(outline.Item())}};
  ValueType type =
      outline.is_text ? ValueType{Kind::kStrings} : ValueType{Kind::kTensor, outline.dtype};
  if (!outline.is_tensor()) return type;
  std::vector<Dimension>& dimensions = type.dimensions.emplace();
  for (const std::optional<Expr>& size : outline.sizes())
    dimensions.push_back({size ? size->AsInteger() : std::nullopt});
  return type;
}

}  // namespace limber::compiler::onnx
