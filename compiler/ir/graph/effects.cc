// Decides which bindings have effects, and which tensors those effects may overwrite.

#include "compiler/ir/graph/effects.h"

#include <algorithm>
#include <vector>

#include "compiler/ir/loop/traverse.h"

namespace limber::compiler {
namespace {

// A function value counts, as it may have captured an object.
bool MayHoldObject(const Type& type) {
  return type.Is(Type::Kind::kAny) || type.Is(Type::Kind::kCallable) ||
         std::ranges::any_of(type.fields, MayHoldObject);
}

bool PassesObject(const Binding& call) {
  bool found = MayHoldObject(call.variable.type());
  VisitUses(call,
            [&](const Atom& leaf) { found |= leaf.IsVariable() && MayHoldObject(leaf.type()); });
  return found;
}

// A call that returns nothing, as a kernel's does, is made for its effect.
bool IsImpureCall(const Binding& binding) {
  if (!binding.Is("call")) return false;
  const Type& callee = binding.arguments[0].type();
  return !callee.Is(Type::Kind::kCallable) || !callee.is_pure ||
         binding.variable.type() == Type::Tuple({});
}

bool MakesFreshTensor(const Binding& binding) {
  return binding.Is("call_tir") || binding.op->body ||
         (binding.op->element && binding.op->pattern != Pattern::kView);
}

void VisitOverwritten(const Program& program, const Binding& binding,
                      absl::FunctionRef<void(const Atom&)> visit) {
  const bool is_impure = binding.op->has_effect || IsImpureCall(binding);
  if (!is_impure || binding.Is("check") || binding.Is("match_cast")) return;
  const bool calls_global = binding.Is("call") && binding.arguments[0].Is(Atom::Kind::kGlobal);
  const PrimFunc* kernel = calls_global ? program.FindKernel(binding.arguments[0].text()) : nullptr;
  if (kernel == nullptr) return VisitUses(binding, visit);
  const Atoms& operands = binding.arguments[1].fields();
  for (size_t i = 0; i < std::min(operands.size(), kernel->parameters.size()); ++i) {
    const Buffer* buffer = std::get_if<Buffer>(&kernel->parameters[i]);
    if (buffer != nullptr && Writes(kernel->body, *buffer)) visit(operands[i]);
  }
}

bool MayHoldTensor(const Atom& atom) {
  return atom.IsVariable() && !atom.type().Is(Type::Kind::kShape) &&
         !atom.type().Is(Type::Kind::kScalar);
}

}  // namespace

bool HasEffect(const Binding& binding) {
  if (binding.Is("match_cast")) {
    return !Implies(binding.arguments[0].type(), binding.arguments[1].type(), Analyzer());
  }
  if (binding.op->has_effect || IsImpureCall(binding)) return true;
  if (binding.Is("call") || binding.Is("call_pure_packed") || binding.Is("invoke_pure_closure")) {
    return PassesObject(binding);
  }
  if (binding.Is("function")) return false;  // Its body runs only when it is called.
  return std::ranges::any_of(binding.blocks, [](const Block& block) {
    return std::ranges::any_of(block.bindings, HasEffect);
  });
}

AtomSet OverwrittenVariables(const Program& program, const Function& function) {
  Atoms pending;
  VisitBindings(function.body, [&](const Binding& binding) {
    VisitOverwritten(program, binding, [&](const Atom& leaf) {
      if (MayHoldTensor(leaf)) pending.push_back(leaf);
    });
  });
  if (pending.empty()) return {};

  AtomMap<Atoms> sharers;
  VisitBindings(function.body, [&](const Binding& binding) {
    if (MakesFreshTensor(binding) || !MayHoldTensor(binding.variable) ||
        binding.variable.type() == Type::Tuple({})) {
      return;
    }
    const auto join = [&](const Atom& leaf) {
      if (!MayHoldTensor(leaf)) return;
      sharers[leaf].push_back(binding.variable);
      sharers[binding.variable].push_back(leaf);
    };
    for (const Atom& argument : binding.arguments) VisitLeaves(argument, join);
    for (const Block& block : binding.blocks) VisitLeaves(block.result, join);
    if (binding.Is("function")) VisitUses(binding, join);
  });

  AtomSet overwritten;
  while (!pending.empty()) {
    const Atom variable = pending.back();
    pending.pop_back();
    if (!overwritten.insert(variable).second) continue;
    for (const Atom& sharer : sharers[variable]) pending.push_back(sharer);
  }
  return overwritten;
}

}  // namespace limber::compiler
