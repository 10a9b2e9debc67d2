// legalize: a fused group or a lone tensor operator becomes `call_tir` of one prim function.
// Views stay as they are, since they need no kernel.

#include "compiler/ir/graph/traverse.h"
#include "compiler/passes/common/kernel_from_operators.h"
#include "compiler/passes/passes.h"
#include "vm/format/builtin_names.h"

namespace limber::compiler {
namespace {

class Legalizer {
 public:
  explicit Legalizer(Program& program) : caller_(program) {
    for (const Function& function : program.functions) {
      VisitBindings(function.body, [&](const Binding& binding) {
        if (!binding.Is("fused")) return;
        for (const Binding& member : binding.blocks[0].bindings) members_.insert(member.variable);
      });
    }
  }

  std::optional<Atom> Rewrite(Builder& builder, const Binding& binding) {
    if (binding.Is("fused"))
      return caller_.Call(builder, binding.variable,
                          KernelFromOperators(binding.blocks[0].bindings));
    if (members_.contains(binding.variable) || binding.op->pattern == Pattern::kView) {
      return std::nullopt;
    }
    if (binding.op->body || HasIndexExpression(binding)) {
      return caller_.Call(builder, binding.variable, KernelFromOperator(binding));
    }
    if (!binding.Is("shape_to_tensor")) return std::nullopt;
    return builder.Call("call_pure_packed",
                        {Atom::String(builtin_name::kShapeToTensor), Atom::Tuple(binding.arguments),
                         Atom::OfType(binding.variable.type())},
                        {}, binding.variable.text());
  }

 private:
  KernelCaller caller_;
  AtomSet members_;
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
