// Which calls a pure function and a dataflow block may make.

#include "compiler/ir/graph/purity.h"

#include <algorithm>
#include <string_view>

namespace limber::compiler {
namespace {

constexpr std::string_view kImpureOperators[] = {"call_packed", "call_builtin_with_ctx",
                                                 "invoke_closure", "print", "assert_op"};
constexpr std::string_view kKills[] = {"memory.kill_tensor", "memory.kill_storage",
                                       "vm.kill_object"};

bool CallsKernel(const Program& program, const Binding& binding) {
  return binding.Is("call") && binding.arguments[0].Is(Atom::Kind::kGlobal) &&
         program.FindKernel(binding.arguments[0].text()) != nullptr;
}

}  // namespace

bool IsImpure(const Program& program, const Binding& binding) {
  if (binding.Is("call")) {
    return !binding.arguments[0].type().is_pure && !CallsKernel(program, binding);
  }
  return std::ranges::any_of(kImpureOperators, [&](auto name) { return binding.Is(name); });
}

bool IsDataflow(const Program& program, const Binding& binding) {
  return !IsImpure(program, binding) && !CallsKernel(program, binding) &&
         std::ranges::none_of(kKills, [&](auto name) { return binding.Is(name); });
}

}  // namespace limber::compiler
