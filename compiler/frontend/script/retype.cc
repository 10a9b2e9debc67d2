// Replaces variables once their function is read, which takes one walk however many there are.

#include "compiler/frontend/script/retype.h"

namespace limber::compiler::script {

void Retyping::Note(const Atom& variable, const Type& annotation, const Analyzer& facts) {
  const Type& inferred = variable.type();
  if (inferred != annotation && Implies(inferred, annotation, facts) &&
      Implies(annotation, inferred, facts)) {
    replacements_.emplace(variable, Atom::Variable(variable.text(), annotation));
  }
}

Atom Retyping::Replaced(const Atom& atom) const {
  return MapLeaves(atom, [&](const Atom& leaf) {
    const auto found = replacements_.find(leaf);
    return found != replacements_.end() ? found->second : leaf;
  });
}

void Retyping::Apply(Block& block) {
  if (replacements_.empty()) return;
  for (Binding& binding : block.bindings) {
    for (Atom& argument : binding.arguments) argument = Replaced(argument);
    for (Block& inner : binding.blocks) Apply(inner);
    if (binding.Is("fused") && binding.variable.type() != binding.blocks[0].result.type()) {
      replacements_.emplace(binding.variable, Atom::Variable(binding.variable.text(),
                                                             binding.blocks[0].result.type()));
    }
    binding.variable = Replaced(binding.variable);
  }
  block.result = Replaced(block.result);
  for (SourceName& name : block.names) name.value = Replaced(name.value);
}

}  // namespace limber::compiler::script
