// legalize: a fused group or a lone tensor operator becomes `call_tir` of one prim function.
// Views stay as they are, since they need no kernel.

#include <string>
#include <unordered_map>

#include "compiler/ir/graph/traverse.h"
#include "compiler/ir/loop/printer.h"
#include "compiler/passes/common/kernel_from_operators.h"
#include "compiler/passes/passes.h"
#include "vm/format/builtin_names.h"

namespace limber::compiler {
namespace {

class Legalizer {
 public:
  explicit Legalizer(Program& program) : program_(program) {
    for (const Function& function : program.functions) {
      VisitBindings(function.body, [&](const Binding& binding) {
        if (!binding.Is("fused")) return;
        for (const Binding& member : binding.blocks[0].bindings) members_.insert(member.variable);
      });
    }
  }

  std::optional<Atom> Rewrite(Builder& builder, const Binding& binding) {
    if (binding.Is("fused"))
      return CallKernel(builder, binding.variable, KernelFromOperators(binding.blocks[0].bindings));
    if (members_.contains(binding.variable) || binding.op->pattern == Pattern::kView) {
      return std::nullopt;
    }
    if (binding.op->body || HasIndexExpression(binding)) {
      return CallKernel(builder, binding.variable, KernelFromOperator(binding));
    }
    if (!binding.Is("shape_to_tensor")) return std::nullopt;
    return builder.Call("call_pure_packed",
                        {Atom::String(builtin_name::kShapeToTensor), Atom::Tuple(binding.arguments),
                         Atom::OfType(binding.variable.type())},
                        {}, binding.variable.text());
  }

 private:
  Atom CallKernel(Builder& builder, const Atom& result, KernelCall call) {
    const auto [entry, is_new] = kernels_.try_emplace(PrintWithoutNames(call.kernel));
    if (is_new) entry->second = program_.AddKernel(std::move(call.kernel));
    // The operators' checks are already in place, so there is nothing to infer.
    const Atoms arguments = {entry->second, Atom::Tuple(call.inputs), Atom::OfType(result.type()),
                             call.symbols.empty() ? Atom() : Atom::Scalars(call.symbols)};
    builder.Emit({result, FindOperator("call_tir"), arguments, {}, builder.location()});
    return result;
  }

  Program& program_;
  AtomSet members_;
  std::unordered_map<std::string, Atom> kernels_;  // By text, so that equal ones are emitted once.
};

}  // namespace

void Legalize(Program& program) {
  Decompose(program);
  Legalizer legalizer(program);
  RewriteFunctions(program, [&](Builder& builder, const Binding& binding) {
    return legalizer.Rewrite(builder, binding);
  });
}

}  // namespace limber::compiler
