// decompose: replaces each composed operator by its parts, until none is left. An operator that
// also has an index expression may compose to None, and then stays.

#include <utility>

#include "compiler/ir/graph/traverse.h"
#include "compiler/ops/language/builtin_calls.h"
#include "compiler/passes/passes.h"

namespace limber::compiler {
namespace {

std::optional<Atom> EmitParts(Builder& builder, const Binding& binding) {
  if (IsComposedBuiltinCall(binding)) return ComposeBuiltinCall(builder, binding);
  if (!binding.op->compose) return std::nullopt;
  Block parts =
      builder.BuildBlock({}, [&] { return binding.op->compose(builder, binding.arguments); });
  if (binding.op->element && parts.result.IsNone()) return std::nullopt;
  if (!parts.bindings.empty() && parts.bindings.back().variable == parts.result) {
    parts.result = Atom::Variable(binding.variable.text(), parts.result.type());
    parts.bindings.back().variable = parts.result;
  }
  for (Binding& part : parts.bindings) builder.Emit(std::move(part));
  return parts.result;
}

bool HasComposedOperator(const Function& function) {
  bool found = false;
  VisitBindings(function.body, [&](const Binding& binding) {
    found |= binding.op->compose != nullptr || IsComposedBuiltinCall(binding);
  });
  return found;
}

}  // namespace

void Decompose(Program& program) {
  for (Function& function : program.functions) {
    for (bool changed = true; std::exchange(changed, false) && HasComposedOperator(function);) {
      function = RewriteFunction(program, function, [&](Builder& builder, const Binding& binding) {
        std::optional<Atom> result = EmitParts(builder, binding);
        changed |= result.has_value();
        return result;
      });
    }
  }
}

}  // namespace limber::compiler
