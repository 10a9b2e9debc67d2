// The one traversal and the one rewriter of scalar expressions. Both meet a shared node once, so
// their cost follows the size of the DAG, not of the tree that it unfolds to.

#ifndef LIMBER_COMPILER_IR_ARITH_TRAVERSE_H_
#define LIMBER_COMPILER_IR_ARITH_TRAVERSE_H_

#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "absl/functional/function_ref.h"
#include "compiler/ir/arith/expr.h"

namespace limber::compiler {

// Keyed by structure. Their order is not repeatable, so nothing that reaches the output may
// iterate over one.
template <typename Mapped>
using ExprMap = std::unordered_map<Expr, Mapped, ExprHash>;
using ExprSet = std::unordered_set<Expr, ExprHash>;

// Calls `visit` on each distinct node, operands first.
void Visit(const Expr& expr, absl::FunctionRef<void(const Expr&)> visit);

// Rebuilds `expr` from the leaves up. `rewrite` sees each node with its operands already rewritten.
Expr Rewrite(const Expr& expr, absl::FunctionRef<Expr(const Expr&)> rewrite);

// Replaces whole subexpressions, outermost first. A replacement is not searched again.
Expr Replace(const Expr& expr, absl::FunctionRef<std::optional<Expr>(const Expr&)> replace);
Expr Substitute(const Expr& expr, const ExprMap<Expr>& replacements);

bool Contains(const Expr& expr, ExprKind kind);
bool Contains(const Expr& expr, const Expr& part);

// The nodes at which tensor data may cause an error: bad indices and zero divisors.
Exprs DataChecks(const Expr& expr);

// Every reduction, innermost first. None if an IfThenElse holds one, since a schedule that took it
// out would compute what it must not.
Exprs UnguardedReductions(const Expr& expr);

// The variables that no reduction inside `expr` binds, in order of first use.
Exprs FreeVariables(const Expr& expr);

// Renames the variables that reductions bind, so that two which differ only in those become equal.
// One may then hide another's variable, where it has no use for it.
class SharedCounters {
 public:
  Expr Rename(const Expr& expr);

 private:
  ExprMap<Exprs> by_extent_;
  ExprMap<size_t> levels_;
};

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_IR_ARITH_TRAVERSE_H_
