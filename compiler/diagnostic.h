// A compile error as its reader sees it.

#ifndef LIMBER_COMPILER_DIAGNOSTIC_H_
#define LIMBER_COMPILER_DIAGNOSTIC_H_

#include <string>
#include <string_view>

#include "compiler/ir/error.h"

namespace limber::compiler {

// The place, the message, and for a script the line with a caret under the column.
std::string Diagnose(const CompileError& error, const std::string& file, std::string_view text);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_DIAGNOSTIC_H_
