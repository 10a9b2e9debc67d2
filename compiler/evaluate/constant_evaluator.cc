// Estimates a kernel's work, and runs it in the interpreter or as native code.

#include "compiler/evaluate/constant_evaluator.h"

#include <algorithm>
#include <atomic>
#include <limits>
#include <utility>

#include "compiler/analysis/find_nests.h"
#include "compiler/codegen/llvm/generate.h"
#include "compiler/ir/arith/traverse.h"
#include "compiler/ir/interrupt.h"
#include "compiler/ir/loop/interpreter.h"
#include "compiler/ir/loop/printer.h"
#include "compiler/ir/loop/traverse.h"
#include "compiler/ir/parallel.h"
#include "limber/value.h"
#include "vm/base/cgroup.h"
#include "vm/format/executable.h"

namespace limber::compiler {
namespace {

// Work is counted in iterations. Interpreting this many takes about as long as compiling a kernel.
constexpr double kLargestInterpretedWork = 1 << 16;
constexpr double kLeastCountedWork = 1 << 8;  // Less is quicker to do than to look up.
constexpr double kLargestSerialWork = 1 << 18;
constexpr double kLargestWork = 0x1p32;

// `values` has the scalar parameters, and the last value of each enclosing loop's variable.
double Iterations(const Expr& variable, const Expr& extent, ExprMap<Expr>& values) {
  const std::optional<Expr> count = Evaluate(Substitute(extent, values));
  if (!count) return std::numeric_limits<double>::infinity();
  const int64_t iterations = std::max<int64_t>((*count)->integer, 1);
  values.insert_or_assign(variable, iterations - 1);
  return static_cast<double>(iterations);
}

double Work(const Expr& root, ExprMap<Expr>& values) {
  double work = 0;
  Replace(root, [&](const Expr& expr) -> std::optional<Expr> {
    if (!expr.Is(ExprKind::kReduce)) return std::nullopt;
    const double iterations = Iterations(expr[0], expr[1], values);
    work += iterations * (1 + Work(expr[2], values));
    return expr;
  });
  return work;
}

double Work(const Body& body, ExprMap<Expr>& values) {
  double work = 1;
  for (const Stmt& stmt : body) {
    const auto* loop = stmt.As<For>();
    const double repeats = loop == nullptr ? 1 : Iterations(loop->variable, loop->extent, values);
    const auto add_expr = [&](const Expr& expr) {
      work += Work(expr, values);
      return expr;
    };
    MapChildren(stmt, add_expr, [&](const Body& nested) {
      work += repeats * Work(nested, values);
      return Body();
    });
  }
  return work;
}

int32_t ShareAmongThreads(vm::KernelContext* context, vm::Task task, void* closure, int64_t count,
                          int64_t /*cost*/) {
  const int64_t pieces = std::min<int64_t>(count, vm::DefaultThreadCount());
  std::atomic<bool> has_failed = false;
  try {
    InParallel(pieces, [&](size_t number) {
      const auto piece = static_cast<int64_t>(number);
      vm::KernelContext own = *context;
      if (task(closure, &own, count * piece / pieces, count * (piece + 1) / pieces) !=
          vm::kKernelOk)
        has_failed = true;
    });
  } catch (...) {  // Nothing can be thrown through a kernel.
    has_failed = true;
  }
  return has_failed ? vm::kCheckFailed : vm::kKernelOk;
}

// Shares the first loop that has more than one iteration, if it is among the independent `axes`.
void ShareOuterLoop(Body& body, const Axes& axes) {
  For* loop = std::get_if<For>(&body.back().node);
  if (loop == nullptr) return;
  if (loop->extent.IsLiteral(1)) return ShareOuterLoop(loop->body, axes);
  if (std::ranges::count(axes, loop->variable, &Axis::variable) > 0)
    loop->parallel_cost = vm::kSerialCost;
}

bool Succeeds(vm::KernelFunction function, vm::Slot* slots) {
  vm::KernelContext context = {.parallel_for = ShareAmongThreads};
  context.poll = [](vm::KernelContext* /*context*/) {
    return InterruptScope::Check().ok() ? vm::kKernelOk : vm::kInterrupted;
  };
  const int32_t status = function(slots, &context);
  StopIfInterrupted();
  return status == vm::kKernelOk;
}

}  // namespace

vm::KernelFunction ConstantEvaluator::Compiled(const PrimFunc& kernel) {
  const absl::StatusOr<vm::Target> host = vm::FindTarget("native");
  if (!host.ok()) return nullptr;
  CheckTable checks;
  absl::StatusOr<std::unique_ptr<vm::LoadedCode>> code =
      vm::LoadedCode::Load(GenerateCode({kernel}, *host, checks)[0].object);
  if (!code.ok()) return nullptr;
  return code_.emplace_back(*std::move(code))->Find(vm::SymbolOfKernel(kernel.name));
}

bool ConstantEvaluator::Run(const PrimFunc& kernel, const Atoms& operands) {
  std::vector<vm::Slot> slots(1);  // The first is for the interpreter's state.
  ExprMap<Expr> values;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Expr* parameter = std::get_if<Expr>(&kernel.parameters[i]);
    if (parameter == nullptr) {
      slots.push_back({.address = operands[i].tensor().data()});
      continue;
    }
    const std::optional<Expr> value = Evaluate(Cast((*parameter)->dtype, operands[i].scalar()));
    if (!value) return false;
    values.emplace(*parameter, *value);
    slots.push_back(value->Is(ExprKind::kReal) ? vm::Slot{.real = (*value)->real}
                                               : vm::Slot{.integer = (*value)->integer});
  }

  const double work = Work(kernel.body, values);
  if (work > kLargestWork) return false;
  if (work > kLeastCountedWork) {
    PrimFunc unnamed = kernel;
    unnamed.name = "fold";
    Uses& uses = kernels_[Print(unnamed)];
    if ((uses.work += work) > kLargestInterpretedWork) {
      if (uses.function == nullptr) {
        const std::vector<FoundNest> nests = FindNests(kernel.body);
        if (work > kLargestSerialWork && nests.size() == 1)
          ShareOuterLoop(unnamed.body, nests[0].nest.axes);
        uses.function = Compiled(unnamed);
      }
      return uses.function != nullptr && Succeeds(uses.function, slots.data() + 1);
    }
  }
  CheckTable checks;
  const vm::HostKernel interpreted = InterpretedKernel(kernel, checks);
  slots[0].address = interpreted.state.get();
  return Succeeds(interpreted.function, slots.data());
}

}  // namespace limber::compiler
