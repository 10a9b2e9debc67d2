// Matches what a caller wrote to an operator's parameters.

#ifndef LIMBER_COMPILER_IR_GRAPH_ARGUMENTS_H_
#define LIMBER_COMPILER_IR_GRAPH_ARGUMENTS_H_

#include "compiler/ir/graph/builder.h"

namespace limber::compiler {

// One argument for each parameter, of that parameter's kind. May emit casts and unpack tuples.
Atoms BindArguments(Builder& builder, const Operator& op, Atoms positional,
                    const Builder::Keywords& keywords);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_IR_GRAPH_ARGUMENTS_H_
