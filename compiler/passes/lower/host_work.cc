// The host must read conditions and shapes. Small work that leads up to them, such as a loop's
// counter, is done there, so that the host need not wait for it. A device that also wants such a
// value is sent it, which takes no wait.

#include "compiler/passes/lower/host_work.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "compiler/analysis/lowered_forms.h"
#include "compiler/ir/graph/traverse.h"
#include "compiler/ops/language/kernel_call.h"
#include "compiler/passes/common/cleanup.h"

namespace limber::compiler {
namespace {

constexpr int64_t kMostElements = 16;
// OpenCL promises a kernel 1,024 bytes of arguments, and a buffer takes two words.
constexpr size_t kMostDeviceParameters = 60;

bool IsSmallWork(const PrimFunc& kernel) {
  return std::ranges::all_of(kernel.parameters, [](const KernelParameter& parameter) {
    const Buffer* buffer = std::get_if<Buffer>(&parameter);
    return buffer == nullptr || IsSmall((*buffer)->shape);
  });
}

// The variables that conditions and shapes wait for, followed back through calls.
class Needs {
 public:
  explicit Needs(const Program& program) : program_(program) {
    for (size_t count = -1; std::exchange(count, needed_.size()) != needed_.size();) {
      for (const Function& function : program.functions) Walk(function.body);
    }
  }

  bool StaysOnHost(const Binding& call) const {
    const PrimFunc& kernel = *program_.FindKernel(call.arguments[0].text());
    return kernel.is_host_func || kernel.parameters.size() > kMostDeviceParameters ||
           (needed_.contains(call.variable) && IsSmallWork(kernel));
  }

 private:
  void Need(const Atom& value) {
    VisitLeaves(value, [&](const Atom& leaf) {
      if (leaf.IsVariable()) needed_.insert(leaf);
    });
  }

  void Walk(const Block& block) {
    for (auto binding = block.bindings.rbegin(); binding != block.bindings.rend(); ++binding) {
      const Atoms& arguments = binding->arguments;
      const bool is_needed = needed_.contains(binding->variable);
      for (const Block& branch : binding->blocks) {
        if (is_needed) Need(branch.result);
        Walk(branch);
      }
      const bool renames = binding->Is("alias") || binding->Is("match_cast") ||
                           binding->Is("tuple_item") || IsView(*binding);
      if (binding->Is("if") || binding->Is("tensor_to_shape") || (is_needed && renames)) {
        Need(arguments[0]);
      } else if (binding->Is("call_tir") && StaysOnHost(*binding)) {
        Need(arguments[1]);
      } else if (binding->Is("call") && arguments[0].Is(Atom::Kind::kGlobal)) {
        FollowCall(arguments[0].text(), arguments[1].fields(), is_needed);
      }
    }
  }

  void FollowCall(const std::string& name, const Atoms& passed, bool is_needed) {
    const Function* callee = program_.FindFunction(name);
    if (callee == nullptr) return;
    if (is_needed) Need(callee->body.result);
    for (size_t i = 0; i < passed.size(); ++i) {
      if (needed_.contains(callee->body.parameters[i])) Need(passed[i]);
    }
  }

  const Program& program_;
  AtomSet needed_;
};

}  // namespace

bool IsSmall(const Exprs& shape) {
  return Product(shape).AsInteger().value_or(kMostElements + 1) <= kMostElements;
}

void KeepWorkOnHost(Program& program) {
  const Needs needs(program);
  std::map<std::string, Atom> twins;
  RewriteFunctions(program, [&](Builder& builder, const Binding& call) -> std::optional<Atom> {
    if (!call.Is("call_tir") && DirectlyCalledKernel(program, call) == nullptr) return std::nullopt;
    const PrimFunc& kernel = *program.FindKernel(call.arguments[0].text());
    if (kernel.is_host_func || !needs.StaysOnHost(call)) return std::nullopt;
    const auto [twin, is_new] = twins.try_emplace(kernel.name);
    if (is_new) {
      PrimFunc on_host = kernel;
      on_host.name += "_on_host";
      on_host.is_host_func = true;
      on_host.target.clear();
      twin->second = program.AddKernel(std::move(on_host));
    }
    Binding moved = call;
    moved.arguments[0] = twin->second;
    builder.Emit(std::move(moved));
    return call.variable;
  });
  RemoveUnreachableGlobals(program);
}

}  // namespace limber::compiler
