// Lets a closure be called in constant stack.
//
// Nothing vouches for what a closure returns, so its result is checked, and a call with a check
// after it is no tail call. A function that ends in such a call therefore returns the result
// unchecked, and leaves the check to the first caller that does more than return it.

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "compiler/analysis/lowered_forms.h"
#include "compiler/ir/graph/traverse.h"
#include "compiler/passes/passes.h"

namespace limber::compiler {
namespace {

// The functions that return unchecked results, each with the name of its unchecked form.
using Unchecked = std::map<std::string, std::string>;

bool InvokesClosure(const Binding& binding) {
  return binding.Is("invoke_closure") || binding.Is("invoke_pure_closure");
}

bool CallsUnchecked(const Binding& binding, const Unchecked& unchecked) {
  return binding.Is("call") && binding.arguments[0].Is(Atom::Kind::kGlobal) &&
         unchecked.contains(binding.arguments[0].text());
}

bool EndsUnchecked(const Block& block, const Unchecked& unchecked) {
  const Binding* tail = TailBinding(block);
  if (tail == nullptr) return false;
  if (!tail->Is("if")) return InvokesClosure(*tail) || CallsUnchecked(*tail, unchecked);
  return EndsUnchecked(tail->blocks[0], unchecked) || EndsUnchecked(tail->blocks[1], unchecked);
}

// A function that only the embedder calls is on the stack once, so it keeps its check.
Unchecked FindUnchecked(const Program& program) {
  std::set<std::string> used;
  for (const Function& function : program.functions) {
    VisitUses(function.body, [&](const Atom& leaf) {
      if (leaf.Is(Atom::Kind::kGlobal)) used.insert(leaf.text());
    });
  }
  Unchecked unchecked;
  for (bool grew = true; std::exchange(grew, false);) {
    for (const Function& function : program.functions) {
      if (used.contains(function.name) && !function.result_type.Is(Type::Kind::kAny) &&
          EndsUnchecked(function.body, unchecked)) {
        grew |= unchecked.emplace(function.name, function.name).second;
      }
    }
  }
  return unchecked;
}

// Keeps the public function's name and type, and calls its unchecked form.
Function CheckingEntry(const Function& function) {
  Function entry = function;
  const Atom result = Atom::Variable("result", function.result_type);
  const Atom callee = Atom::Global(function.name, function.type());
  entry.body.bindings = {
      Bind(result, "call", {callee, Atom::Tuple(function.body.parameters)}, function.location)};
  entry.body.result = result;
  return entry;
}

void Rewrite(Block& block, const Unchecked& unchecked, bool defers) {
  const Binding* tail = defers && EndsUnchecked(block, unchecked) ? TailBinding(block) : nullptr;
  const auto renamed = [&](const Atom& leaf) {
    const auto found = leaf.Is(Atom::Kind::kGlobal) ? unchecked.find(leaf.text()) : unchecked.end();
    return found == unchecked.end() ? leaf : Atom::Global(found->second, leaf.type());
  };
  std::vector<Binding> rewritten;
  for (Binding& binding : block.bindings) {
    const bool is_tail = &binding == tail;
    const Atom claimed = binding.variable;
    const bool needs_check = !is_tail && CallsUnchecked(binding, unchecked);
    for (Atom& argument : binding.arguments) argument = MapLeaves(argument, renamed);
    for (Block& inner : binding.blocks) Rewrite(inner, unchecked, is_tail);
    if (is_tail || needs_check) binding.variable = Atom::Variable(claimed.text(), Type());
    if (is_tail) block.result = binding.variable;
    if (is_tail && InvokesClosure(binding)) binding.arguments.back() = Atom();
    const Binding& call = rewritten.emplace_back(std::move(binding));
    if (!needs_check) continue;
    rewritten.push_back(
        Bind(claimed, "match_cast", {call.variable, Atom::OfType(claimed.type())}, call.location));
  }
  block.bindings = std::move(rewritten);
  block.result = MapLeaves(block.result, renamed);
}

}  // namespace

void DeferResultChecks(Program& program) {
  Unchecked unchecked = FindUnchecked(program);
  if (unchecked.empty()) return;
  std::set<std::string> deferring;
  for (size_t i = 0, count = program.functions.size(); i < count; ++i) {
    const auto found = unchecked.find(program.functions[i].name);
    if (found == unchecked.end()) continue;
    if (!program.functions[i].is_private) {
      found->second = program.UnusedName(found->first + "_loop");
      Function inner = std::exchange(program.functions[i], CheckingEntry(program.functions[i]));
      inner.name = found->second;
      inner.is_private = true;
      program.functions.push_back(std::move(inner));
    }
    deferring.insert(found->second);
  }
  for (Function& function : program.functions) {
    const bool defers = deferring.contains(function.name);
    Rewrite(function.body, unchecked, defers);
    if (defers) function.result_type = Type();
  }
}

}  // namespace limber::compiler
