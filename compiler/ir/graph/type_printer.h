// A type as script text.

#ifndef LIMBER_COMPILER_IR_GRAPH_TYPE_PRINTER_H_
#define LIMBER_COMPILER_IR_GRAPH_TYPE_PRINTER_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "compiler/ir/graph/type.h"

namespace limber::compiler {

// `spell` writes each dimension, in the order of the text.
std::string TypeText(const Type& type, absl::FunctionRef<std::string(const Expr&)> spell);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_IR_GRAPH_TYPE_PRINTER_H_
