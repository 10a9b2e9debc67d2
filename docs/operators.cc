// Prints operators.md from the operator table.

#include <iostream>
#include <string>

#include "absl/strings/str_join.h"
#include "compiler/ops/families.h"

namespace limber::compiler {
namespace {

constexpr char kIntroduction[] = R"(# Operators

<!-- Generated from the operator table: build/operator_reference > docs/operators.md -->

A script writes each name after `R.`, apart from those that stand for
[syntax](language.md#relax-functions), such as `if`. `R.null_value()` is None. Sizes may be symbolic
everywhere, and tensors may be empty.

- Operands broadcast as in NumPy, but are never promoted: convert one with `astype`.
- An operator takes every dtype for which it makes sense, and refuses the others when compiling.
  Integers wrap. Float16 and bfloat16 are computed in float32, and rounded once.
- An index out of range is an error, as is an integer division by zero.
- A layout string names each axis once, in any order. `NCHW8c` splits off the last 8 of `C`.
- A window's attributes take one value for each spatial axis, or one for all. Padding may also give
  those before every axis, and then those after.
- With `overhang`, a pool gives one result for an image that is shorter than its window by less than
  a stride, as in ONNX.
)";

std::string Literal(const Atom& value) {
  if (value.IsNone()) return "None";
  if (value.Is(Atom::Kind::kString)) return '"' + value.text() + '"';
  if (value.Is(Atom::Kind::kDType)) return '"' + std::string(Name(value.dtype())) + '"';
  if (value.Is(Atom::Kind::kTuple)) {
    const auto append = [](std::string* text, const Atom& field) { *text += Literal(field); };
    return "[" + absl::StrJoin(value.fields(), ", ", append) + "]";
  }
  if (value.dtype() == DType::kBool) return value.boolean() ? "True" : "False";
  return IsFloat(value.dtype()) ? absl::StrCat(value.real()) : absl::StrCat(value.integer());
}

std::string Signature(const Operator& op) {
  const auto append = [](std::string* text, const Parameter& parameter) {
    const bool is_rest = parameter.kind == Parameter::Kind::kRest;
    *text += (is_rest ? "*" : "") + parameter.name;
    if (parameter.default_value && !is_rest) *text += "=" + Literal(*parameter.default_value);
  };
  return op.name + "(" + absl::StrJoin(op.parameters, ", ", append) + ")";
}

void PrintPage() {
  std::cout << kIntroduction;
  for (const Family& family : AllFamilies()) {
    std::cout << "\n## " << family.title << "\n\n";
    for (const Operator& op : family.operators()) {
      std::cout << "- `" << Signature(op) << "`: " << op.summary << "\n";
    }
  }
}

}  // namespace
}  // namespace limber::compiler

int main() { limber::compiler::PrintPage(); }
