// What the printers of both IRs share: identifiers, Python's literals, and scalar expressions as
// text that parses back to the same nodes.

#ifndef LIMBER_COMPILER_IR_ARITH_PYTHON_TEXT_H_
#define LIMBER_COMPILER_IR_ARITH_PYTHON_TEXT_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "compiler/ir/arith/expr.h"

namespace limber::compiler {

// Gives each node a valid Python identifier that no other node in scope has. A name that is valid
// and free is kept, so printing what was parsed from printed text changes nothing.
class Names {
 public:
  Names() = default;
  // Makes every name from `hint`, whatever its node is called.
  explicit Names(std::string hint) : only_hint_(std::move(hint)) {}

  // The name of `node`, made from `hint` if it has none yet.
  std::string Of(const void* node, std::string_view hint);
  std::string Of(const Expr& variable) { return Of(variable.get(), variable->text); }
  bool Has(const void* node) const { return names_.contains(node); }

  // Release(Mark()) frees every name given in between.
  size_t Mark() const { return order_.size(); }
  void Release(size_t mark);

 private:
  std::string only_hint_;
  std::unordered_map<const void*, std::string> names_;
  std::unordered_map<std::string, int> taken_;  // With the last suffix tried for each.
  std::vector<const void*> order_;
};

// A string literal.
std::string Quote(std::string_view text);
// `(a, b)`, `(a,)` or `()`.
std::string TupleText(const std::vector<std::string>& items);
// The shortest digits that read back as `value` in `dtype`, or else `inf`, `-inf` or `nan`.
std::string RealText(DType dtype, double value);
// An integer literal of `dtype` as Python writes it. A uint64 comes as its bits.
std::string IntegerText(DType dtype, int64_t value);
// `float32`, or `float32x8` for a vector.
std::string DTypeText(const Expr& expr);
// What a variable is declared as: `T.float32`, or `T.size` if it is never negative.
std::string AnnotationText(const Expr& variable);

// Whether `expr` loads or can fail. As the right side of `and` or `or`, it is then skipped when the
// left side decides.
bool NeedsGuard(const Expr& expr);

// A large part that is used more than once is written once, as `(part := ...)`, so that the text
// grows with the DAG and not with the tree that it unfolds to.
std::string ScriptText(const Expr& expr, Names& names);
std::vector<std::string> ScriptTexts(const Exprs& exprs, Names& names);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_IR_ARITH_PYTHON_TEXT_H_
