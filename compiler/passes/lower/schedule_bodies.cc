// schedule-bodies: gives attention over pages, and trees, their kernels. Their loops depend on
// data, so `schedule` could not find a nest in them.

#include "compiler/ir/graph/traverse.h"
#include "compiler/passes/common/kernel_from_operators.h"
#include "compiler/passes/passes.h"
#include "compiler/schedule/cpu/paged_attention.h"
#include "compiler/schedule/cpu/trees.h"
#include "compiler/schedule/cpu/vectorize.h"
#include "limber/value.h"

namespace limber::compiler {

void ScheduleBodies(Program& program, const vm::Target& target) {
  if (target.device() != kHost) return;
  KernelCaller caller(program);
  RewriteFunctions(program, [&](Builder& builder, const Binding& binding) -> std::optional<Atom> {
    if (!binding.Is("nn.paged_attention") && !binding.Is("tree_ensemble")) return std::nullopt;
    const auto schedule = [&](const Loops& loops) {
      const std::optional<Body> body = binding.Is("tree_ensemble")
                                           ? ScheduleTrees(loops)
                                           : SchedulePagedAttention(loops, target, program);
      return body ? std::optional(FitTailsTo(target, *body)) : std::nullopt;
    };
    return caller.Call(builder, binding.variable, KernelFromBody(binding, schedule));
  });
}

}  // namespace limber::compiler
