// Runs passes on a function, in a module that has a few hand-written kernels for it to call.

#ifndef LIMBER_TESTS_COMPILER_LOWERING_SUPPORT_H_
#define LIMBER_TESTS_COMPILER_LOWERING_SUPPORT_H_

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/frontend/script/parser.h"
#include "compiler/ir/graph/printer.h"
#include "compiler/ir/graph/traverse.h"
#include "compiler/ir/graph/verifier.h"
#include "compiler/passes/passes.h"
#include "gtest/gtest.h"

namespace limber::compiler::lowering_support {

inline std::string ModuleWith(const std::string& functions) {
  return R"(
@I.ir_module
class Module:
    @T.prim_func(private=True)
    def twice(a: T.handle, b: T.handle):
        n = T.int64()
        A = T.match_buffer(a, (n,), "float32")
        B = T.match_buffer(b, (n,), "float32")
        for i in range(n):
            B[i] = A[i] + A[i]

    @T.prim_func(private=True)
    def plus(a: T.handle, b: T.handle, c: T.handle):
        n = T.int64()
        A = T.match_buffer(a, (n,), "float32")
        B = T.match_buffer(b, (n,), "float32")
        C = T.match_buffer(c, (n,), "float32")
        for i in range(n):
            C[i] = A[i] + B[i]
)" + functions;
}

inline void PlanForCpu(Program& program) { PlanMemory(program, vm::FindTarget("x86-64").value()); }

// Also checks that what each pass leaves is well formed, and can be read back.
inline Program After(std::initializer_list<void (*)(Program&)> passes,
                     const std::string& functions) {
  Program program = ParseScript(ModuleWith(functions));
  for (const auto pass : passes) {
    pass(program);
    Verify(program);
    const std::string text = Print(program);
    EXPECT_NO_THROW(ParseScript(text)) << text;
  }
  return program;
}

// The bindings of `main` that apply the operator, or call the builtin, called `name`.
inline std::vector<const Binding*> Find(const Program& program, std::string_view name) {
  std::vector<const Binding*> found;
  VisitBindings(program.FindFunction("main")->body, [&](const Binding& binding) {
    if (binding.Is(name) || (binding.Is("call_packed") && binding.arguments[0].text() == name)) {
      found.push_back(&binding);
    }
  });
  return found;
}

// The message of the CompileError that `work` throws.
template <typename Work>
std::string ErrorOf(const Work& work) {
  try {
    work();
  } catch (const CompileError& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace limber::compiler::lowering_support

#endif  // LIMBER_TESTS_COMPILER_LOWERING_SUPPORT_H_
