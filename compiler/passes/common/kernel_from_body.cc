// Makes the kernel of an operator whose meaning is a loop IR body.

#include "compiler/ir/loop/traverse.h"
#include "compiler/passes/common/kernel_from_operators.h"
#include "compiler/passes/common/kernel_signature.h"

namespace limber::compiler {

KernelCall KernelFromBody(const Binding& binding,
                          absl::FunctionRef<std::optional<Body>(const Loops&)> schedule) {
  KernelSignature signature({binding});
  const ElementReader read = [&](const Atom& tensor, const Exprs& index) {
    return signature.Read(tensor, index);
  };
  const Loops loops = {binding.arguments, signature.result(), read};
  const auto inside = [&](const Body& body) {
    return MapExprs(body, [&](const Expr& expr) { return signature.Inside(expr); });
  };
  const Body plain = inside(Locating(binding.location, [&] { return binding.op->body(loops); }));
  const std::optional<Body> scheduled = schedule(loops);
  KernelCall call = signature.Finish(scheduled ? inside(*scheduled) : plain);
  call.kernel.name = binding.op->name.substr(binding.op->name.rfind('.') + 1);
  call.kernel.is_scheduled = scheduled.has_value();
  if (scheduled) call.kernel.unscheduled = std::make_shared<const Body>(plain);
  return call;
}

KernelCall KernelFromOperator(const Binding& binding) {
  if (!binding.op->body) return KernelFromOperators({binding});
  return KernelFromBody(binding, [](const Loops& /*loops*/) { return std::optional<Body>(); });
}

}  // namespace limber::compiler
