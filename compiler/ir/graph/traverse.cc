// Traversal and rewriting of graph IR.

#include "compiler/ir/graph/traverse.h"

#include <utility>

#include "compiler/ir/interrupt.h"

namespace limber::compiler {
namespace {

class Rewriter {
 public:
  Rewriter(const Program& program, BindingRewrite rewrite) : builder_(program), rewrite_(rewrite) {}

  Block Run(const Block& block) {
    Block result = builder_.BuildBlock(block.parameters, [&] {
      for (const Binding& binding : block.bindings) Run(binding);
      return Replaced(block.result);
    });
    result.names = block.names;
    for (SourceName& name : result.names) name.value = Replaced(name.value);
    result.result_location = block.result_location;
    return result;
  }

 private:
  Atom Replaced(const Atom& atom) const {
    return MapLeaves(atom, [&](const Atom& leaf) {
      const auto found = replacements_.find(leaf);
      return found == replacements_.end() ? leaf : found->second;
    });
  }

  void Run(const Binding& original) {
    Binding binding{original.variable, original.op, {}, {}, original.location};
    for (const Atom& argument : original.arguments) binding.arguments.push_back(Replaced(argument));
    for (const Block& block : original.blocks) binding.blocks.push_back(Run(block));
    builder_.set_location(binding.location);
    const std::optional<Atom> replacement =
        Locating(binding.location, [&] { return rewrite_(builder_, binding); });
    if (replacement) {
      replacements_.emplace(binding.variable, *replacement);
    } else {
      builder_.Emit(std::move(binding));
    }
  }

  Builder builder_;
  BindingRewrite rewrite_;
  AtomMap<Atom> replacements_;
};

}  // namespace

void VisitBindings(const Block& block, absl::FunctionRef<void(const Binding&)> visit) {
  for (const Binding& binding : block.bindings) {
    visit(binding);
    for (const Block& inner : binding.blocks) VisitBindings(inner, visit);
  }
}

void VisitLeaves(const Atom& atom, absl::FunctionRef<void(const Atom&)> visit) {
  StopIfInterrupted();
  if (!atom.Is(Atom::Kind::kTuple)) visit(atom);
  for (const Atom& field : atom.fields()) VisitLeaves(field, visit);
}

Atom MapLeaves(const Atom& atom, absl::FunctionRef<Atom(const Atom&)> map) {
  if (!atom.Is(Atom::Kind::kTuple)) return map(atom);
  Atoms fields;
  for (const Atom& field : atom.fields()) fields.push_back(MapLeaves(field, map));
  return fields == atom.fields() ? atom : Atom::Tuple(std::move(fields));
}

void VisitUses(const Binding& binding, absl::FunctionRef<void(const Atom&)> visit) {
  for (const Atom& argument : binding.arguments) VisitLeaves(argument, visit);
  for (const Block& block : binding.blocks) VisitUses(block, visit);
}

void VisitUses(const Block& block, absl::FunctionRef<void(const Atom&)> visit) {
  for (const Binding& binding : block.bindings) VisitUses(binding, visit);
  VisitLeaves(block.result, visit);
}

AtomMap<int> CountUses(const Block& block) {
  AtomMap<int> counts;
  VisitUses(block, [&](const Atom& leaf) { ++counts[leaf]; });
  return counts;
}

AtomMap<std::string> SourceNames(const Block& block) {
  AtomMap<std::string> names;
  const auto collect = [&](const Block& scope) {
    for (const SourceName& name : scope.names) names.emplace(name.value, name.name);
  };
  collect(block);
  VisitBindings(block, [&](const Binding& binding) {
    for (const Block& inner : binding.blocks) collect(inner);
  });
  return names;
}

Function RewriteFunction(const Program& program, const Function& function, BindingRewrite rewrite) {
  Function result = function;
  result.body = Rewriter(program, rewrite).Run(function.body);
  return result;
}

void RewriteFunctions(Program& program, BindingRewrite rewrite) {
  for (Function& function : program.functions) {
    function = RewriteFunction(program, function, rewrite);
  }
}

}  // namespace limber::compiler
