// Types as a module's signatures show them to callers.

#ifndef LIMBER_COMPILER_IR_GRAPH_DESCRIBE_H_
#define LIMBER_COMPILER_IR_GRAPH_DESCRIBE_H_

#include <vector>

#include "compiler/ir/graph/nodes.h"
#include "limber/signature.h"

namespace limber::compiler {

ValueType DescribeType(const Type& type);
std::vector<limber::Parameter> DescribeParameters(const Atoms& parameters);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_IR_GRAPH_DESCRIBE_H_
