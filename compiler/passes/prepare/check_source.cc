// Refuses a source that would get past the checks on which memory safety rests. The parser accepts
// these forms, so that the output of any pass can be read back.

#include "compiler/analysis/lowered_forms.h"
#include "compiler/ir/graph/traverse.h"
#include "compiler/ops/language/builtin_calls.h"
#include "compiler/passes/passes.h"
#include "vm/format/builtin_names.h"

namespace limber::compiler {
namespace {

void CheckScope(const Atom& scope) {
  if (!scope.Is(Atom::Kind::kString)) Fail("a storage scope must be a string literal");
  if (scope.text() == kFrameScope) {
    Fail("only the memory plan may use the storage scope \"frame\"; use \"global\"");
  }
}

// Only a call that names its kernel is matched against that kernel's buffers.
void CheckValue(const Program& program, const Atom& value) {
  VisitLeaves(value, [&](const Atom& leaf) {
    if (leaf.Is(Atom::Kind::kGlobal) && program.FindKernel(leaf.text()) != nullptr) {
      Fail("the prim_func ", leaf.text(), " can be called, but is not a value");
    }
  });
}

void CheckBinding(const Program& program, const Binding& binding) {
  const Operator& op = *binding.op;
  const Atoms& arguments = binding.arguments;
  if (op.is_lowered) Fail("R.", op.name, " is unchecked, so only the compiler may introduce it");
  if (IsKernelCallByBuiltin(binding))
    return;  // It becomes a direct call, whose operands are typed.
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string& parameter = op.parameters[i].name;
    if (parameter == "storage_scope") CheckScope(arguments[i]);
    if (parameter == "func" && arguments[i] == Atom::String(builtin_name::kAllocStorage)) {
      constexpr size_t kScopePosition = 3;
      const Atoms& passed = arguments[i + 1].fields();
      if (passed.size() > kScopePosition) CheckScope(passed[kScopePosition]);
    }
    if (parameter != "callee" && parameter != "gvar") CheckValue(program, arguments[i]);
  }
  for (const Block& block : binding.blocks) CheckValue(program, block.result);
}

}  // namespace

void CheckSource(const Program& program) {
  for (const Function& function : program.functions) {
    VisitBindings(function.body, [&](const Binding& binding) {
      Locating(binding.location, [&] { CheckBinding(program, binding); });
    });
    Locating(function.location, [&] { CheckValue(program, function.body.result); });
  }
}

}  // namespace limber::compiler
