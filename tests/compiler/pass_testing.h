// What the tests of graph passes share: run passes on a script, and look at the result.

#ifndef LIMBER_TESTS_COMPILER_PASS_TESTING_H_
#define LIMBER_TESTS_COMPILER_PASS_TESTING_H_

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/frontend/script/parser.h"
#include "compiler/ir/graph/printer.h"
#include "compiler/ir/graph/traverse.h"
#include "compiler/ir/graph/verifier.h"
#include "compiler/passes/passes.h"

namespace limber::compiler {

// `members` is the body of a module's class. Each pass's output must verify and parse back.
inline Program After(std::initializer_list<void (*)(Program&)> passes, std::string_view members) {
  Program program = ParseScript("@I.ir_module\nclass Module:" + std::string(members));
  for (const auto& pass : passes) {
    pass(program);
    Verify(program);
    Verify(ParseScript(Print(program)));
  }
  return program;
}

// The operators that a function applies, in order.
inline std::vector<std::string> OperatorsOf(const Program& program,
                                            std::string_view function = "main") {
  std::vector<std::string> names;
  VisitBindings(program.FindFunction(function)->body,
                [&](const Binding& binding) { names.push_back(binding.op->name); });
  return names;
}

inline const Block& MainOf(const Program& program) { return program.FindFunction("main")->body; }

}  // namespace limber::compiler

#endif  // LIMBER_TESTS_COMPILER_PASS_TESTING_H_
