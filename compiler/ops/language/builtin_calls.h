// What the compiler knows about builtins that a script calls by name.

#ifndef LIMBER_COMPILER_OPS_LANGUAGE_BUILTIN_CALLS_H_
#define LIMBER_COMPILER_OPS_LANGUAGE_BUILTIN_CALLS_H_

#include <string_view>

#include "compiler/ir/graph/builder.h"

namespace limber::compiler {

// Whether `binding` calls the builtin that its first argument names, on the tuple that follows.
bool IsBuiltinCall(const Binding& binding);

// Fails for a builtin of the paged KV cache or of RNN state.
void RequireSupportedBuiltin(std::string_view name);

// Whether `binding` is a call of a builtin whose first argument may be a prim function.
bool IsKernelCallByBuiltin(const Binding& binding);

// Some calls of builtins stand for another call, in the way that a composed operator stands for its
// parts: those that call their argument, and those that edit it without saying so.
bool IsComposedBuiltinCall(const Binding& binding);
Atom ComposeBuiltinCall(Builder& builder, const Binding& binding);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_OPS_LANGUAGE_BUILTIN_CALLS_H_
