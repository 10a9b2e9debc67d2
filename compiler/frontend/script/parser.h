// Reads TVMScript. Nothing in the text is executed: only literals, tuples, lists, dicts, arithmetic
// and aliases are evaluated, so any text is safe to read. docs/language.md says what is accepted.

#ifndef LIMBER_COMPILER_FRONTEND_SCRIPT_PARSER_H_
#define LIMBER_COMPILER_FRONTEND_SCRIPT_PARSER_H_

#include <string_view>

#include "compiler/ir/graph/nodes.h"
#include "limber/compile_options.h"

namespace limber::compiler {

// Throws CompileError, with a line and a column. Columns count characters, after any byte-order
// mark.
Program ParseScript(std::string_view text, const CompileOptions& options = {});

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_FRONTEND_SCRIPT_PARSER_H_
