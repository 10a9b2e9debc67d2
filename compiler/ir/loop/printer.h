// A prim function as script text.

#ifndef LIMBER_COMPILER_IR_LOOP_PRINTER_H_
#define LIMBER_COMPILER_IR_LOOP_PRINTER_H_

#include <string>

#include "compiler/ir/loop/nodes.h"

namespace limber::compiler {

// Exact: kernels that print alike are alike, but for their locations. Unless the kernel is
// scheduled, the text parses back to it.
std::string Print(const PrimFunc& kernel);

// Equal for kernels that differ only in the names of their variables and buffers.
std::string PrintWithoutNames(const PrimFunc& kernel);

// As `Print`, but under the identifier `name`, as a member of a module.
std::string PrintAsMember(const PrimFunc& kernel, const std::string& name);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_IR_LOOP_PRINTER_H_
