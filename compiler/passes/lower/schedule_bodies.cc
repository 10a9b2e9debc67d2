// schedule-bodies: gives attention over pages, trees and bags their kernels. Their loops depend on
// data, so `schedule` could not find a nest in them.

#include "compiler/ir/graph/traverse.h"
#include "compiler/passes/common/kernel_from_operators.h"
#include "compiler/passes/passes.h"
#include "compiler/schedule/cpu/bags.h"
#include "compiler/schedule/cpu/paged_attention.h"
#include "compiler/schedule/cpu/trees.h"
#include "compiler/schedule/cpu/vectorize.h"
#include "limber/value.h"

namespace limber::compiler {

void ScheduleBodies(Program& program, const vm::Target& target) {
  if (target.device() != kHost) return;
  KernelCaller caller(program);
  RewriteFunctions(program, [&](Builder& builder, const Binding& binding) -> std::optional<Atom> {
    const bool is_trees = binding.Is("tree_ensemble");
    const bool is_bags = binding.Is("nn.embedding_bag");
    if (!is_trees && !is_bags && !binding.Is("nn.paged_attention")) return std::nullopt;
    const auto schedule = [&](const Loops& loops) {
      const std::optional<Body> body = is_trees  ? ScheduleTrees(loops)
                                       : is_bags ? ScheduleBags(loops, target)
                                                 : SchedulePagedAttention(loops, target, program);
      return body ? std::optional(FitTailsTo(target, *body)) : std::nullopt;
    };
    return caller.Call(builder, binding.variable, KernelFromBody(binding, schedule));
  });
}

}  // namespace limber::compiler
