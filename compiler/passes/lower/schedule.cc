// schedule: makes each kernel fast for the target. A nest whose iterations are provably independent
// gets vectors and threads; any other code stays as it was written.

#include <set>
#include <utility>

#include "compiler/analysis/find_nests.h"
#include "compiler/analysis/flatten.h"
#include "compiler/ir/graph/traverse.h"
#include "compiler/ir/loop/traverse.h"
#include "compiler/ops/language/kernel_call.h"
#include "compiler/passes/passes.h"
#include "compiler/schedule/cpu/attention.h"
#include "compiler/schedule/cpu/contraction.h"
#include "compiler/schedule/cpu/generic.h"
#include "compiler/schedule/cpu/vectorize.h"
#include "compiler/schedule/cpu/window.h"
#include "compiler/schedule/gpu/schedules.h"
#include "limber/value.h"

namespace limber::compiler {
namespace {

std::optional<Body> ScheduleNests(const Body& body, const vm::Target& target, Program& program) {
  const std::vector<FoundNest> found = FindNests(body);
  if (found.empty()) return std::nullopt;
  Body result;
  for (const auto& [written, runs, location] : found) {
    const Nest nest = Flatten(written);
    std::optional<Body> tiled = ScheduleContraction(nest, target, program);
    if (!tiled) tiled = ScheduleAttention(nest, target, program);
    if (!tiled) tiled = ScheduleWindow(nest, target);
    Append(result,
           Located(location, Guarded(runs, tiled ? *tiled : ScheduleGeneric(nest, target))));
  }
  return result;
}

// The whole kernel if it can be, or else each statement that can.
std::optional<Body> ScheduleBody(const Body& body, const vm::Target& target, Program& program) {
  if (target.device() != kHost) return ScheduleForDevice(body, target);
  if (std::optional<Body> whole = ScheduleNests(body, target, program)) return whole;
  Body result;
  bool changed = false;
  for (const Stmt& stmt : body) {
    std::optional<Body> part = ScheduleNests({stmt}, target, program);
    changed |= part.has_value();
    Append(result, part ? *std::move(part) : Body{stmt});
  }
  return changed ? std::optional(result) : std::nullopt;
}

// `call_tir` gives a kernel fresh outputs. A direct call may pass the same memory twice, and then
// no two iterations are independent.
std::set<std::string> CalledDirectly(const Program& program) {
  std::set<std::string> names;
  for (const Function& function : program.functions) {
    VisitBindings(function.body, [&](const Binding& binding) {
      if (const PrimFunc* kernel = DirectlyCalledKernel(program, binding))
        names.insert(kernel->name);
    });
  }
  return names;
}

}  // namespace

void Schedule(Program& program, const vm::Target& target) {
  const std::set<std::string> may_alias = CalledDirectly(program);
  // Microkernels are appended meanwhile, which moves the kernels.
  for (size_t i = 0, count = program.kernels.size(); i < count; ++i) {
    const PrimFunc kernel = program.kernels[i];
    if (kernel.is_scheduled || kernel.is_host_func || may_alias.contains(kernel.name)) continue;
    if (std::optional<Body> body = ScheduleBody(kernel.body, target, program)) {
      program.kernels[i].unscheduled = std::make_shared<const Body>(kernel.body);
      program.kernels[i].body = FitTailsTo(target, *body);
      program.kernels[i].is_scheduled = true;
    }
  }
}

}  // namespace limber::compiler
