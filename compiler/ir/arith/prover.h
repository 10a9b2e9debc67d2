// Proves that a polynomial is never negative. Every inequality that the analyzer decides comes
// down to this.

#ifndef LIMBER_COMPILER_IR_ARITH_PROVER_H_
#define LIMBER_COMPILER_IR_ARITH_PROVER_H_

#include <memory>
#include <vector>

#include "compiler/ir/arith/polynomial.h"
#include "compiler/ir/arith/traverse.h"

namespace limber::compiler {

// A value that is known to be at least 0, in both of the forms that proofs need.
struct Fact {
  Expr expr;
  Polynomial polynomial;
};
using KnownFacts = std::vector<std::shared_ptr<const Fact>>;

// `extents` gives the range of each loop variable, and each of `facts` is at least 0. The search
// is bounded, so it may miss a proof, but never takes long.
bool ProveNonNegative(const Polynomial& value, const ExprMap<Expr>& extents,
                      const KnownFacts& facts);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_IR_ARITH_PROVER_H_
