// Makes the kernel of an operator whose meaning is a loop IR body.

#include "compiler/ir/loop/traverse.h"
#include "compiler/passes/common/kernel_from_operators.h"
#include "compiler/passes/common/kernel_signature.h"

namespace limber::compiler {

KernelCall KernelFromOperator(const Binding& binding) {
  if (!binding.op->body) return KernelFromOperators({binding});
  KernelSignature signature({binding});
  const ElementReader read = [&](const Atom& tensor, const Exprs& index) {
    return signature.Read(tensor, index);
  };
  const Body body = Locating(binding.location, [&] {
    return binding.op->body({binding.arguments, signature.result(), read});
  });
  KernelCall call =
      signature.Finish(MapExprs(body, [&](const Expr& expr) { return signature.Inside(expr); }));
  call.kernel.name = binding.op->name.substr(binding.op->name.rfind('.') + 1);
  return call;
}

}  // namespace limber::compiler
