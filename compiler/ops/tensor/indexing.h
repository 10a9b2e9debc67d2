// What gathers and scatters share.

#ifndef LIMBER_COMPILER_OPS_TENSOR_INDEXING_H_
#define LIMBER_COMPILER_OPS_TENSOR_INDEXING_H_

#include <cstdint>
#include <string>

#include "compiler/ir/graph/builder.h"

namespace limber::compiler {

// The position along `axis` of `table` that the index `given` stands for. `mode` is one of
// take's that check it: fast or from_end.
Expr CheckedPosition(const Atom& table, int axis, const Expr& given, const std::string& mode);

// Requires that `indices` has the rank of `table`, and is no larger but on `indexed_axis`.
void RequireIndicesWithin(Builder& builder, const Atom& table, const Atom& indices,
                          const Atom& indexed_axis);

// The shape of the slices of `table` that the rows of `indices` name, all together.
Exprs NamedSlicesShape(Builder& builder, const Atom& table, const Atom& indices,
                       int64_t batch_rank);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_OPS_TENSOR_INDEXING_H_
