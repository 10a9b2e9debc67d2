// Applies `CompileOptions::dimensions` to signatures. Both readers do so before they read a body,
// so that type rules see a fixed size as a literal and can rely on a bound.

#ifndef LIMBER_COMPILER_FRONTEND_COMMON_DIMENSIONS_H_
#define LIMBER_COMPILER_FRONTEND_COMMON_DIMENSIONS_H_

#include <map>
#include <set>
#include <string>
#include <utility>

#include "compiler/ir/arith/traverse.h"
#include "compiler/ir/graph/builder.h"
#include "limber/compile_options.h"

namespace limber::compiler {

class DimensionRanges {
 public:
  using Ranges = std::map<std::string, DimensionRange>;

  explicit DimensionRanges(Ranges ranges) : ranges_(std::move(ranges)) {}

  // Null if `symbol` was given no range.
  const DimensionRange* Find(const Expr& symbol) const;
  // The literal for each of `symbols` that is fixed. Their names count as real from now on.
  ExprMap<Expr> FixedValues(const Exprs& symbols);
  // Checks that `value`, which stands for `symbol`, is within its range.
  void RequireRange(Builder& builder, const Expr& symbol, const Expr& value) const;
  // Fails, listing the real names, if a range is for none of them.
  void CheckNames() const;

 private:
  Ranges ranges_;
  std::set<std::string> real_names_;
};

// The symbols that stand alone as a dimension of some parameter, in order.
Exprs SignatureSymbols(const Atoms& parameters);
Type WithValues(const Type& type, const ExprMap<Expr>& values);
void RequireBound(Builder& builder, const std::string& name, const Expr& value, int64_t bound,
                  bool is_upper);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_FRONTEND_COMMON_DIMENSIONS_H_
