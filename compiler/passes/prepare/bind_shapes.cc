// bind-shapes: casts each value of known rank and unknown size to fresh symbols.

#include "compiler/ir/graph/traverse.h"
#include "compiler/passes/passes.h"

namespace limber::compiler {
namespace {

bool LacksOnlySizes(const Type& type) { return type.rank >= 0 && !type.dimensions; }

bool IsUnsizedTensor(const Type& type) {
  return type.IsTensor() && type.dtype && LacksOnlySizes(type);
}

// The values that are better left as they are: those that the program only casts itself, and the
// results of calls and branches that are only passed on, where a cast would spoil a tail call.
AtomSet ValuesToLeave(const Function& function) {
  AtomMap<int> uses = CountUses(function.body);
  AtomSet left;
  const auto leave_tail = [&](const Block& block) {
    if (block.bindings.empty() || block.bindings.back().variable != block.result) return;
    const Binding& last = block.bindings.back();
    if (last.Is("if") || last.Is("call") || last.Is("invoke_closure") ||
        last.Is("invoke_pure_closure")) {
      left.insert(block.result);
    }
  };
  leave_tail(function.body);
  VisitBindings(function.body, [&](const Binding& binding) {
    for (const Block& block : binding.blocks) leave_tail(block);
    if (binding.Is("match_cast") && binding.variable.type().dimensions &&
        --uses[binding.arguments[0]] == 0) {
      left.insert(binding.arguments[0]);
    }
  });
  return left;
}

// `y = f(x); z = y; return z` ends in a call too.
void DropTrailingAliases(Block& block) {
  AtomSet dropped;
  while (!block.bindings.empty() && block.bindings.back().variable == block.result) {
    Binding& last = block.bindings.back();
    for (Block& inner : last.blocks) DropTrailingAliases(inner);
    if (!last.Is("alias") || !last.arguments[0].IsVariable() ||
        last.arguments[0].type() != block.result.type())
      break;
    block.result = last.arguments[0];
    dropped.insert(last.variable);
    block.bindings.pop_back();
  }
  for (SourceName& name : block.names) {
    if (dropped.contains(name.value)) name.value = block.result;
  }
}

void BindShapes(const Program& program, Function& function) {
  DropTrailingAliases(function.body);
  const AtomSet left = ValuesToLeave(function);
  // A parameter is cast like any other value, once an alias stands between it and its uses.
  AtomSet stand_ins;
  std::vector<Binding> aliases;
  for (Atom& parameter : function.body.parameters) {
    if (!IsUnsizedTensor(parameter.type()) || left.contains(parameter)) continue;
    const Atom renewed = Atom::Variable(parameter.text(), parameter.type());
    aliases.push_back({parameter, FindOperator("alias"), {renewed}, {}, function.location});
    stand_ins.insert(parameter);
    parameter = renewed;
  }
  function.body.bindings.insert(function.body.bindings.begin(), aliases.begin(), aliases.end());

  const auto rewrite = [&](Builder& builder, const Binding& binding) -> std::optional<Atom> {
    const Atom& value = binding.variable;
    if (stand_ins.contains(value)) return builder.WithSymbols(binding.arguments[0]);
    const bool is_new_shape = binding.Is("tensor_to_shape") && LacksOnlySizes(value.type());
    if ((!is_new_shape && !IsUnsizedTensor(value.type())) || left.contains(value)) {
      return std::nullopt;
    }
    builder.Emit(binding);
    return builder.WithSymbols(value);
  };
  function = RewriteFunction(program, function, rewrite);
}

}  // namespace

void BindShapes(Program& program) {
  for (Function& function : program.functions) BindShapes(program, function);
}

}  // namespace limber::compiler
