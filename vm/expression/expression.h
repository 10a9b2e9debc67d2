// Expressions over a frame's values: a small part of Python, with NumPy's indexing. The formulas
// that count a kernel's work, and those of an operator's shapes, are in the same language.
#ifndef LIMBER_VM_EXPRESSION_EXPRESSION_H_
#define LIMBER_VM_EXPRESSION_EXPRESSION_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "limber/value.h"
#include "vm/expression/selection.h"

namespace limber::vm {

struct Expression {
  enum class Kind : uint8_t {
    kLiteral,  // None stands for a bound that a slice leaves out.
    kName,
    kApply,      // `text` is an operator, "min", "max" or "shape".
    kSubscript,  // The value, and then its indices.
    kSlice,      // Start, stop and step.
    kEllipsis,
  };

  Kind kind = Kind::kLiteral;
  std::string text = {};
  std::vector<Expression> operands = {};
  Value literal = {};
  int depth = 1;
  int size = 1;
};

// parse_expression.cc
absl::StatusOr<Expression> ParseExpression(std::string_view text);
std::vector<std::string> NamesIn(const Expression& expression);

// evaluate.cc
using LookUp = absl::FunctionRef<absl::StatusOr<Value>(const std::string& name)>;

absl::StatusOr<Value> Evaluate(const Expression& expression, LookUp look_up);
absl::StatusOr<bool> IsTrue(const Expression& expression, LookUp look_up);
// The elements that a tensor expression stands for, where they lie.
absl::StatusOr<Selection> Select(const Expression& expression, LookUp look_up);

}  // namespace limber::vm

#endif  // LIMBER_VM_EXPRESSION_EXPRESSION_H_
