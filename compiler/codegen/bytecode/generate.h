// Lowered graph IR to register bytecode.

#ifndef LIMBER_COMPILER_CODEGEN_BYTECODE_GENERATE_H_
#define LIMBER_COMPILER_CODEGEN_BYTECODE_GENERATE_H_

#include <string>

#include "compiler/codegen/bytecode/node_table.h"
#include "compiler/ir/graph/nodes.h"
#include "vm/format/executable.h"

namespace limber::compiler {

// Fills in all but the checks, the target and the code. The executable's kernels are the program's,
// in order, without the helpers. `source_name` is the file that locations refer to.
vm::Executable GenerateBytecode(const Program& program, const std::string& source_name,
                                NodeTable& nodes);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_CODEGEN_BYTECODE_GENERATE_H_
