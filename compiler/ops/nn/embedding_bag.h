// The meaning of R.nn.embedding_bag, in a form that its schedule can use too.

#ifndef LIMBER_COMPILER_OPS_NN_EMBEDDING_BAG_H_
#define LIMBER_COMPILER_OPS_NN_EMBEDDING_BAG_H_

#include <cstdint>
#include <functional>

#include "compiler/ir/graph/operator.h"

namespace limber::compiler {

struct BagLoops {
  enum Argument : uint8_t { kTable, kIndices, kBounds, kCombiner, kFactors, kSkipped };

  // The statements that compute one row of the result.
  Body Combine(const Expr& bag) const;

  const Loops& loops;
  // Gives the loop in which `column` counts along a row.
  std::function<Body(const Expr& column, const Store& store)> along_row;
  // Gives what runs before the index at `position` is used.
  std::function<Body(const Expr& position)> before_index;
};

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_OPS_NN_EMBEDDING_BAG_H_
