// copy-written: makes sure that no kernel or builtin writes an input or a constant.
//
// Each written value is followed back through its views to where it enters the function. Unless
// that is an allocation, it passes there through vm.builtin.ensure_writable, which copies what is
// borrowed. So every name for the value sees the write, and the caller's memory never does.

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "compiler/analysis/lowered_forms.h"
#include "compiler/ir/graph/traverse.h"
#include "compiler/ir/loop/traverse.h"
#include "compiler/ops/language/builtin_calls.h"
#include "compiler/ops/language/kernel_call.h"
#include "compiler/passes/passes.h"
#include "vm/format/builtin_names.h"

namespace limber::compiler {
namespace {

// By function: the parameters whose changes its callers see.
using WrittenParameters = std::map<std::string, std::set<size_t>>;

constexpr std::string_view kSharingOperators[] = {"alias", "match_cast", "tuple_item",
                                                  "memory.alloc_tensor"};
constexpr std::string_view kSharingBuiltins[] = {
    builtin_name::kAllocTensor,  builtin_name::kCopy,    builtin_name::kEnsureZeroOffset,
    builtin_name::kTupleGetitem, builtin_name::kReshape, builtin_name::kCreateView};

// The operand whose memory the value of `binding` is, or None.
Atom SharedOperand(const Binding& binding) {
  const auto is = [&](std::string_view name) { return binding.Is(name); };
  if (IsView(binding) || std::ranges::any_of(kSharingOperators, is)) return binding.arguments[0];
  if (!IsBuiltinCall(binding) || binding.arguments[1].fields().empty()) return {};
  const std::string& name = binding.arguments[0].text();
  if (name == builtin_name::kMakeTuple) return binding.arguments[1];
  return std::ranges::count(kSharingBuiltins, name) > 0 ? binding.arguments[1].fields()[0] : Atom();
}

// A callee may return its argument, one tensor twice, or a view of an object's memory.
bool MayReturnShared(const Binding& binding) {
  if (!IsBuiltinCall(binding)) {
    return binding.Is("call") || binding.Is("invoke_closure") || binding.Is("invoke_pure_closure");
  }
  const std::string& name = binding.arguments[0].text();
  return !binding.Is("call_inplace_packed") && name != builtin_name::kAllocStorage &&
         name != builtin_name::kAllocTensor && name != builtin_name::kAllocShapeHeap &&
         name != builtin_name::kEnsureWritable;
}

class WriteFinder {
 public:
  WriteFinder(const Program& program, const WrittenParameters& callees, const Function& function)
      : program_(program), callees_(callees) {
    Walk(function.body);
  }

  bool IsWritten(const Atom& value) const { return written_.contains(value); }
  bool found_any() const { return !written_.empty(); }
  const Atoms& constants() const { return constants_; }

 private:
  void Mark(const Atom& value) {
    VisitLeaves(value, [&](const Atom& leaf) {
      const bool has_memory =
          leaf.IsConstant() || (leaf.IsVariable() && !leaf.type().Is(Type::Kind::kScalar) &&
                                !leaf.type().Is(Type::Kind::kShape));
      if (has_memory && written_.insert(leaf).second && leaf.IsConstant()) {
        constants_.push_back(leaf);
      }
    });
  }

  void MarkOperands(const Binding& binding) {
    if (!binding.Is("call") && !binding.Is("call_inplace_packed")) return;
    const Atoms& operands = binding.arguments[1].fields();
    if (binding.Is("call_inplace_packed")) {
      for (const int64_t index : binding.arguments[2].integers()) {
        if (index >= 0) Mark(operands[index]);
      }
    } else if (const PrimFunc* kernel = DirectlyCalledKernel(program_, binding)) {
      for (size_t i = 0; i < operands.size(); ++i) {
        const Buffer* buffer = std::get_if<Buffer>(&kernel->parameters[i]);
        if (buffer != nullptr && Writes(kernel->body, *buffer)) Mark(operands[i]);
      }
    } else if (const auto callee = callees_.find(binding.arguments[0].text());
               callee != callees_.end() && binding.arguments[0].Is(Atom::Kind::kGlobal)) {
      for (const size_t index : callee->second) Mark(operands[index]);
    }
  }

  void Walk(const Block& block) {
    for (auto binding = block.bindings.rbegin(); binding != block.bindings.rend(); ++binding) {
      MarkOperands(*binding);
      const bool is_written = IsWritten(binding->variable);
      if (is_written) Mark(SharedOperand(*binding));
      for (const Block& inner : binding->blocks) {
        if (is_written && binding->Is("if")) Mark(inner.result);
        Walk(inner);
      }
    }
  }

  const Program& program_;
  const WrittenParameters& callees_;
  AtomSet written_;
  Atoms constants_;
};

WrittenParameters FindWrittenParameters(const Program& program) {
  WrittenParameters written;
  for (bool grew = true; std::exchange(grew, false);) {
    for (const Function& function : program.functions) {
      if (!ShowsWrites(function)) continue;
      const WriteFinder writes(program, written, function);
      const Atoms& parameters = function.body.parameters;
      for (size_t i = 0; i < parameters.size(); ++i) {
        if (writes.IsWritten(parameters[i])) grew |= written[function.name].insert(i).second;
      }
    }
  }
  return written;
}

class Guard {
 public:
  explicit Guard(const WriteFinder& writes) : writes_(writes) {}

  void Run(Function& function) {
    std::vector<Binding> entry;
    for (const Atom& parameter : function.body.parameters) {
      if (!writes_.IsWritten(parameter)) continue;
      entry.push_back(Protect(parameter, !ShowsWrites(function), function.location));
    }
    for (const Atom& constant : writes_.constants()) {
      entry.push_back(Protect(constant, /*always=*/true, function.location));
    }
    Rewrite(function.body, std::move(entry));
  }

 private:
  Binding Protect(const Atom& value, bool always, const Location& location) {
    const Atom writable =
        Atom::Variable(value.IsVariable() ? value.text() : "constant", value.type());
    replacements_.emplace(value, writable);
    return BindBuiltin(writable, builtin_name::kEnsureWritable, {value, Atom::Bool(always)},
                       location);
  }

  Atom Replaced(const Atom& atom) const {
    return MapLeaves(atom, [&](const Atom& leaf) {
      const auto found = replacements_.find(leaf);
      return found == replacements_.end() ? leaf : found->second;
    });
  }

  void Rewrite(Block& block, std::vector<Binding> rewritten = {}) {
    for (Binding& binding : block.bindings) {
      for (Atom& argument : binding.arguments) argument = Replaced(argument);
      for (Block& inner : binding.blocks) Rewrite(inner);
      const bool is_guarded = binding.Is("builtin.alloc_tensor") || binding.Is("if") ||
                              binding.Is("memory.alloc_storage") ||
                              !SharedOperand(binding).IsNone();
      const Binding& kept = rewritten.emplace_back(std::move(binding));
      if (is_guarded || !writes_.IsWritten(kept.variable)) continue;
      rewritten.push_back(Protect(kept.variable, MayReturnShared(kept), kept.location));
    }
    block.bindings = std::move(rewritten);
    block.result = Replaced(block.result);
    for (SourceName& name : block.names) name.value = Replaced(name.value);
  }

  const WriteFinder& writes_;
  AtomMap<Atom> replacements_;
};

}  // namespace

void CopyWritten(Program& program) {
  Decompose(program);
  const WrittenParameters callees = FindWrittenParameters(program);
  for (Function& function : program.functions) {
    const WriteFinder writes(program, callees, function);
    if (writes.found_any()) Guard(writes).Run(function);
  }
}

}  // namespace limber::compiler
