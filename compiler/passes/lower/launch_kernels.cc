// launch-kernels: on a GPU, a kernel that `schedule` has left alone still runs where its data lies.

#include "compiler/passes/passes.h"
#include "compiler/schedule/gpu/schedules.h"
#include "limber/value.h"

namespace limber::compiler {

void LaunchKernels(Program& program, const vm::Target& target) {
  if (target.device() == kHost) return;
  for (size_t i = 0; i < program.kernels.size(); ++i) {
    PrimFunc& kernel = program.kernels[i];
    if (kernel.is_host_func || kernel.is_scheduled) continue;
    kernel.unscheduled = std::make_shared<const Body>(kernel.body);
    kernel.body = {LaunchSerially(*kernel.unscheduled)};
    kernel.is_scheduled = true;
  }
}

}  // namespace limber::compiler
