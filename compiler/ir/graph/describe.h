// Types and locations, as a module describes them to its callers.

#ifndef LIMBER_COMPILER_IR_GRAPH_DESCRIBE_H_
#define LIMBER_COMPILER_IR_GRAPH_DESCRIBE_H_

#include <string>
#include <vector>

#include "compiler/ir/graph/nodes.h"
#include "limber/signature.h"
#include "limber/source_location.h"

namespace limber::compiler {

ValueType DescribeType(const Type& type);
std::vector<limber::Parameter> DescribeParameters(const Atoms& parameters);
SourceLocation RuntimeLocation(const Location& location, const std::string& source_name);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_IR_GRAPH_DESCRIBE_H_
