// clear-unwritten: memory that a program may read or return before writing it starts as zeros, so
// that no call sees what another left there. What is provably written first costs nothing.
//
// A kernel clears its own temporaries, and its outputs for `call_tir`. An allocation in a function
// is followed by vm.builtin.clear.

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "compiler/analysis/coverage.h"
#include "compiler/analysis/lowered_forms.h"
#include "compiler/ir/graph/traverse.h"
#include "compiler/ir/loop/traverse.h"
#include "compiler/ops/language/builtin_calls.h"
#include "compiler/ops/language/kernel_call.h"
#include "compiler/passes/common/kernel_from_operators.h"
#include "compiler/passes/passes.h"
#include "vm/format/builtin_names.h"

namespace limber::compiler {
namespace {

using Positions = std::vector<size_t>;  // Among a kernel's parameters.

Body Clearing(const Buffer& buffer, const Location& location) {
  const auto [axes, index] = TraverseShape(buffer->shape);
  return Located(location, ToLoops({axes, Load(buffer, index), Integer(buffer->dtype, 0)}));
}

Body ClearTemporaries(const Body& body) {
  Body result;
  for (auto stmt = body.begin(); stmt != body.end(); ++stmt) {
    result.push_back(MapChildren(*stmt, [](const Expr& expr) { return expr; }, ClearTemporaries));
    const Allocate* temporary = stmt->As<Allocate>();
    if (temporary != nullptr &&
        FindCoverage({stmt + 1, body.end()}, temporary->buffer) == Coverage::kUnknown) {
      Append(result, Clearing(temporary->buffer, stmt->location));
    }
  }
  return result;
}

PrimFunc ClearingFirst(PrimFunc kernel, const Positions& outputs) {
  Body body;
  for (const size_t output : outputs)
    Append(body, Clearing(std::get<Buffer>(kernel.parameters[output]), kernel.location));
  Append(body, std::move(kernel.body));
  kernel.body = std::move(body);
  return kernel;
}

// Remembers which parameters each kernel fills, since a kernel may have many calls.
class Fillers {
 public:
  bool Fills(const PrimFunc& kernel, size_t position) {
    const auto [entry, is_new] = known_.try_emplace({kernel.name, position});
    if (const Buffer* buffer = std::get_if<Buffer>(&kernel.parameters[position]); is_new && buffer)
      entry->second = FindCoverage(kernel.body, *buffer) == Coverage::kFills;
    return entry->second;
  }

  // The outputs that a `call_tir` leaves in doubt.
  Positions Unfilled(const PrimFunc& kernel, const Binding& call) {
    const Atoms operands = CallTirOperands(call.arguments);
    Positions outputs;
    for (size_t i = 0; i < operands.size(); ++i) {
      if (operands[i].Is(Atom::Kind::kType) && !Fills(kernel, i)) outputs.push_back(i);
    }
    return outputs;
  }

 private:
  std::map<std::pair<std::string, size_t>, bool> known_;
};

// A kernel whose calls all need the same outputs cleared is changed in place, and keeps its name.
// A direct call needs none cleared, as it may mean to add to what its operands hold.
void ClearOutputs(Program& program) {
  Fillers fillers;
  std::map<std::string, std::map<Positions, Atom>> forms;
  for (const Function& function : program.functions) {
    VisitBindings(function.body, [&](const Binding& call) {
      const bool is_direct = DirectlyCalledKernel(program, call) != nullptr;
      if (!is_direct && !call.Is("call_tir")) return;
      const PrimFunc& kernel = *program.FindKernel(call.arguments[0].text());
      forms[kernel.name].emplace(is_direct ? Positions() : fillers.Unfilled(kernel, call),
                                 call.arguments[0]);
    });
  }
  bool has_copies = false;
  for (size_t i = 0, count = program.kernels.size(); i < count; ++i) {
    const PrimFunc written = program.kernels[i];
    std::map<Positions, Atom>& needed = forms[written.name];
    for (auto& [outputs, callee] : needed) {
      PrimFunc clearing = ClearingFirst(written, outputs);
      if (needed.size() == 1) {
        program.kernels[i] = std::move(clearing);
      } else if (!outputs.empty()) {
        clearing.name += "_from_zeros";
        callee = program.AddKernel(std::move(clearing));
        has_copies = true;
      }
    }
  }
  if (!has_copies) return;
  RewriteFunctions(program, [&](Builder& builder, Binding call) -> std::optional<Atom> {
    if (!call.Is("call_tir")) return std::nullopt;
    const PrimFunc& kernel = *program.FindKernel(call.arguments[0].text());
    call.arguments[0] = forms.at(kernel.name).at(fillers.Unfilled(kernel, call));
    builder.Emit(call);
    return call.variable;
  });
}

bool CallsBuiltin(const Binding& binding, std::string_view name) {
  return IsBuiltinCall(binding) && binding.arguments[0].text() == name;
}

// Finds the allocations whose earlier contents a program may see. A tensor is safe if its first use
// fills it, and storage is safe if it is only used for safe tensors.
class ExposureFinder {
 public:
  explicit ExposureFinder(const Program& program) : program_(program) {}

  AtomSet Run() {
    for (const Function& function : program_.functions) Walk(function.body);
    return std::move(exposed_);
  }

 private:
  struct Unwritten {
    Atom allocation;
    const Block* block;
  };

  bool Fills(const Binding& binding, size_t position) {
    const PrimFunc* kernel = DirectlyCalledKernel(program_, binding);
    return kernel != nullptr ? fillers_.Fills(*kernel, position)
                             : CallsBuiltin(binding, builtin_name::kClear);
  }

  void Expose(const Atom& value) {
    VisitLeaves(value, [&](const Atom& leaf) {
      const auto found = unwritten_.find(leaf);
      if (found != unwritten_.end()) exposed_.insert(found->second.allocation);
    });
  }

  void WalkCall(const Binding& call, const Block& block) {
    Expose(call.arguments[0]);
    const Atoms& operands = call.arguments[1].fields();
    for (size_t i = 0; i < operands.size(); ++i) {
      const auto found = unwritten_.find(operands[i]);
      if (found == unwritten_.end() || !Fills(call, i)) {
        Expose(operands[i]);
      } else if (found->second.block == &block) {  // Otherwise it is filled on only one path.
        unwritten_.erase(found);
      }
    }
  }

  void Walk(const Block& block) {
    for (const Binding& binding : block.bindings) {
      const Atom& variable = binding.variable;
      if (binding.Is("builtin.alloc_tensor") || binding.Is("memory.alloc_storage") ||
          CallsBuiltin(binding, builtin_name::kAllocStorage)) {
        unwritten_.emplace(variable, Unwritten{variable, &block});
      } else if (binding.Is("memory.alloc_tensor") && unwritten_.contains(binding.arguments[0])) {
        unwritten_.emplace(variable, Unwritten{binding.arguments[0], &block});
      } else if (binding.Is("call") || IsBuiltinCall(binding)) {
        WalkCall(binding, block);
      } else {
        for (const Atom& argument : binding.arguments) Expose(argument);
        for (const Block& inner : binding.blocks) Walk(inner);
      }
    }
    Expose(block.result);
  }

  const Program& program_;
  Fillers fillers_;
  AtomMap<Unwritten> unwritten_;
  AtomSet exposed_;
};

void ClearAllocations(Program& program) {
  const AtomSet exposed = ExposureFinder(program).Run();
  if (exposed.empty()) return;
  RewriteFunctions(program, [&](Builder& builder, const Binding& binding) -> std::optional<Atom> {
    if (!exposed.contains(binding.variable)) return std::nullopt;
    builder.Emit(binding);
    builder.Emit(BindBuiltin(builder.NewVariable("_", Type::Tuple({})), builtin_name::kClear,
                             {binding.variable}, binding.location));
    return binding.variable;
  });
}

}  // namespace

void ClearUnwritten(Program& program) {
  Decompose(program);
  for (PrimFunc& kernel : program.kernels) {
    if (!kernel.is_scheduled) kernel.body = ClearTemporaries(kernel.body);
  }
  ClearOutputs(program);
  ClearAllocations(program);
}

}  // namespace limber::compiler
