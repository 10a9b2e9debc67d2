// Simplifies, bounds and proves int64 expressions over sizes and indices.
//
// It reasons about mathematical integers. That is sound for sizes, whose overflow is a run-time
// error, and for the indices that they bound. It never rearranges arithmetic on tensor data, which
// wraps. "Not proved" never means "false".

#ifndef LIMBER_COMPILER_IR_ARITH_ANALYZER_H_
#define LIMBER_COMPILER_IR_ARITH_ANALYZER_H_

#include <memory>
#include <optional>
#include <vector>

#include "compiler/ir/arith/expr.h"
#include "compiler/ir/arith/traverse.h"

namespace limber::compiler {

struct Fact;

// A value type: copy one to enter a scope. That costs no more as assumptions pile up.
class Analyzer {
 public:
  Analyzer();

  // From now on 0 <= variable < extent. Bind outer loops first.
  void BindLoop(const Expr& variable, const Expr& extent);
  // From now on `condition` holds.
  void Assume(const Expr& condition) { AssumeAsWritten(Simplify(condition)); }
  // The same, and quicker. It serves as well if `fact` has been simplified before.
  void AssumeAsWritten(const Expr& fact);

  // A canonical form: equal polynomials give equal nodes. A decided condition becomes a literal.
  Expr Simplify(const Expr& expr) const;
  Exprs Simplify(const Exprs& exprs) const;

  bool CanProve(const Expr& condition) const;
  bool CanProveEqual(const Expr& a, const Expr& b) const;

 private:
  friend class Simplifier;

  // A set that shares its nodes with its copies: a binary tree, on the bits of each item's hash.
  struct Conditions {
    struct Node;
    bool Contains(const Expr& condition) const;
    Conditions With(const Expr& condition, int depth = 0) const;

    std::shared_ptr<const Node> root;
  };

  void AddFact(const Expr& non_negative);
  void AddEquality(const Expr& zero);
  void ForgetSteps() { steps_ = std::make_shared<ExprMap<Expr>>(); }

  ExprMap<Expr> extents_;
  std::vector<std::shared_ptr<const Fact>> non_negative_;  // Only the newest.
  Exprs zeros_;         // The equalities among those facts that relate several variables.
  Conditions assumed_;  // Every assumed condition, simplified.
  // What each node has simplified to. Copies share it until one of them learns more, and so do all
  // of a thread's analyzers that know nothing. So an analyzer belongs to one thread.
  std::shared_ptr<ExprMap<Expr>> steps_;
};

// With nothing assumed.
Expr Simplify(const Expr& expr);

// The `stride` for which `expr` is `base + stride * variable`, where neither uses `variable`.
std::optional<Expr> StrideAlong(const Expr& expr, const Expr& variable);

// The row-major position of `indices` in `shape`, and its inverse. Neither simplifies.
Expr FlattenIndex(const Exprs& indices, const Exprs& shape);
Exprs UnflattenIndex(const Expr& position, const Exprs& shape);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_IR_ARITH_ANALYZER_H_
