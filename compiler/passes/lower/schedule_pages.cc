// schedule-pages: gives attention over pages its kernel. Its loops depend on data, so `schedule`
// could not find a nest in them.

#include "compiler/ir/graph/traverse.h"
#include "compiler/passes/common/kernel_from_operators.h"
#include "compiler/passes/passes.h"
#include "compiler/schedule/cpu/paged_attention.h"
#include "limber/value.h"

namespace limber::compiler {

void SchedulePages(Program& program, const vm::Target& target) {
  if (target.device() != kHost) return;
  KernelCaller caller(program);
  const auto schedule = [&](const Loops& loops) {
    return SchedulePagedAttention(loops, target, program);
  };
  RewriteFunctions(program, [&](Builder& builder, const Binding& binding) -> std::optional<Atom> {
    if (!binding.Is("nn.paged_attention")) return std::nullopt;
    return caller.Call(builder, binding.variable, KernelFromBody(binding, schedule));
  });
}

}  // namespace limber::compiler
