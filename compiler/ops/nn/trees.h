// The operands of R.tree_ensemble, for its definition and its schedule.

#ifndef LIMBER_COMPILER_OPS_NN_TREES_H_
#define LIMBER_COMPILER_OPS_NN_TREES_H_

#include <cstdint>

#include "compiler/ir/graph/operator.h"

namespace limber::compiler {

class TreeEnsemble {
 public:
  enum Argument : uint8_t { kData, kNodes, kTrees, kLeaves, kColumns, kCombiner };
  // A row goes on to the node `child` if its feature is at most the threshold, and otherwise to the
  // node after that. A leaf leads to itself, so a walk needs no test for its end.
  enum NodeField : uint8_t { kFeature, kLimitBits, kChild, kLeaf, kNodeFields };
  enum TreeField : uint8_t { kRoot, kDepth, kFirstColumn, kTreeFields };

  explicit TreeEnsemble(const Loops& loops) : loops_(loops) {}

  const Expr& rows() const { return loops_.arguments[kData].shape()[0]; }
  const Expr& trees() const { return loops_.arguments[kTrees].shape()[0]; }
  int64_t steps() const;  // That one row takes, over all trees.

  Expr Tree(const Expr& tree, TreeField field) const { return ReadIndex(kTrees, tree, field); }
  Expr Next(const Expr& row, const Expr& node) const;

  Body Clear(const Expr& row) const;
  // Combines the values of the leaf `node` into the row's result.
  Body Add(const Expr& row, const Expr& tree, const Expr& node) const;

 private:
  Expr ReadIndex(Argument which, const Expr& row, int field) const {
    return Cast(DType::kInt64, loops_.read(loops_.arguments[which], {row, field}));
  }

  const Loops& loops_;
};

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_OPS_NN_TREES_H_
