// Finds bindings that are only names, and removes what nothing needs.

#include "compiler/passes/common/cleanup.h"

#include <algorithm>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "compiler/ir/graph/effects.h"
#include "compiler/ir/graph/traverse.h"
#include "compiler/ir/loop/traverse.h"

namespace limber::compiler {
namespace {

std::optional<Atom> NamedAtom(const Binding& binding) {
  const Atoms& arguments = binding.arguments;
  if (binding.Is("alias") || binding.Is("match_cast")) return arguments[0];
  if (binding.Is("tuple_item") && arguments[0].Is(Atom::Kind::kTuple)) {
    return arguments[0].fields()[arguments[1].integer()];
  }
  if (binding.Is("shape_of") && arguments[0].type().dimensions) {
    return Atom::Shape(arguments[0].shape());
  }
  return std::nullopt;
}

void RemoveDeadBindings(Block& block, AtomSet& needed) {
  const auto need = [&](const Atom& leaf) {
    if (leaf.IsVariable()) needed.insert(leaf);
  };
  VisitLeaves(block.result, need);
  std::vector<Binding> kept;
  for (; !block.bindings.empty(); block.bindings.pop_back()) {
    Binding& binding = block.bindings.back();
    if (!needed.contains(binding.variable) && !HasEffect(binding)) continue;
    for (const Atom& argument : binding.arguments) VisitLeaves(argument, need);
    for (Block& nested : binding.blocks) RemoveDeadBindings(nested, needed);
    kept.push_back(std::move(binding));
  }
  std::ranges::reverse(kept);
  block.bindings = std::move(kept);
}

}  // namespace

std::optional<Atom> RenamedAtom(const Binding& binding) {
  std::optional<Atom> atom = NamedAtom(binding);
  if (!atom || HasEffect(binding)) return std::nullopt;
  // In a literal, though not in a variable, reshape gives 0 and -1 meanings of their own.
  const auto is_special = [](const Expr& size) { return size.AsInteger().value_or(1) <= 0; };
  if (atom->Is(Atom::Kind::kShape) && std::ranges::any_of(atom->shape(), is_special)) {
    return std::nullopt;
  }
  // What uses the variable was checked against its type, so nothing that the type says may be lost.
  const Type& type = binding.variable.type();
  if (atom->type() != type && !Implies(atom->type(), type, Analyzer())) return std::nullopt;
  return atom;
}

void RemoveDeadBindings(Function& function) {
  AtomSet needed;
  RemoveDeadBindings(function.body, needed);
}

void RemoveUnreachableGlobals(Program& program) {
  std::unordered_map<std::string, std::vector<std::string>> callees;
  std::vector<std::string> pending;
  for (const Function& function : program.functions) {
    if (!function.is_private) pending.push_back(function.name);
    VisitUses(function.body, [&](const Atom& leaf) {
      if (leaf.Is(Atom::Kind::kGlobal)) callees[function.name].push_back(leaf.text());
    });
  }
  for (const PrimFunc& kernel : program.kernels) {
    VisitStmts(kernel.body, [&](const Stmt& stmt) {
      if (const auto* invoke = stmt.As<Invoke>()) callees[kernel.name].push_back(invoke->helper);
    });
  }
  std::unordered_set<std::string> reached;
  while (!pending.empty()) {
    const std::string name = std::move(pending.back());
    pending.pop_back();
    if (!reached.insert(name).second) continue;
    pending.insert(pending.end(), callees[name].begin(), callees[name].end());
  }
  const auto is_unreached = [&](const auto& global) { return !reached.contains(global.name); };
  program.functions.EraseIf(is_unreached);
  program.kernels.EraseIf(is_unreached);
}

}  // namespace limber::compiler
