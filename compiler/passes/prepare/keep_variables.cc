// keep-variables: runs only when compiling for a debugger.
//
// A binding that only renames or reshapes would leave no instruction to stop at and no value to
// show, so its value is copied to a register. A constant NaN or infinity would vanish into its
// kernel, and pass for one that the kernel made, so it is kept as an operand.

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/analysis/lowered_forms.h"
#include "compiler/ir/graph/traverse.h"
#include "compiler/passes/passes.h"
#include "limber/value.h"
#include "vm/base/elements.h"
#include "vm/format/builtin_names.h"

namespace limber::compiler {
namespace {

bool LeavesNoInstruction(const Binding& binding) {
  return binding.Is("alias") || binding.Is("tuple_item") || binding.Is("shape_of") ||
         IsView(binding);
}

bool IsLoneNonFinite(const Atom& atom) {
  return atom.IsConstant() && atom.tensor().element_count() == 1 &&
         !std::isfinite(LoadReal(atom.dtype(), atom.tensor().data(), 0));
}

// A scalar whose value the compiler does not know can be changed, so the program must read its
// copy.
bool IsFreeScalar(const Type& type) { return type.Is(Type::Kind::kScalar) && !type.dimensions; }

class Keeper {
 public:
  explicit Keeper(const Function& function) : names_(SourceNames(function.body)) {}

  void Keep(Block& block) {
    // A name for a literal tuple, as of a split's parts, waits for the tuple's last field.
    AtomMap<size_t> positions;
    for (const Binding& binding : block.bindings)
      positions.emplace(binding.variable, positions.size());
    std::multimap<size_t, const SourceName*> tuples;
    for (const SourceName& name : block.names) {
      std::optional<size_t> last;
      VisitLeaves(name.value, [&](const Atom& leaf) {
        if (positions.contains(leaf)) last = std::max(last.value_or(0), positions.at(leaf));
      });
      if (last && name.value.Is(Atom::Kind::kTuple)) tuples.emplace(*last, &name);
    }

    std::vector<Binding> kept;
    for (size_t i = 0; i < block.bindings.size(); ++i) {
      Keep(std::move(block.bindings[i]), kept);
      for (auto [tuple, end] = tuples.equal_range(i); tuple != end; ++tuple) {
        Copy(tuple->second->value, kept.back().location, kept);
      }
    }
    block.bindings = std::move(kept);
    for (SourceName& name : block.names) {
      if (const auto found = copies_.find(name.value); found != copies_.end())
        name.value = found->second;
    }
  }

 private:
  void Copy(const Atom& value, Location location, std::vector<Binding>& kept) {
    const Atom copy = Atom::Variable("kept", Type());
    copies_.emplace(value, copy);
    kept.push_back(BindBuiltin(copy, builtin_name::kCopy, {value}, std::move(location)));
  }

  void Keep(Binding binding, std::vector<Binding>& kept) {
    if (binding.Is("if")) {
      for (Block& branch : binding.blocks) Keep(branch);
    }
    for (Atom& argument : binding.arguments) {
      if (!binding.op->element || !IsLoneNonFinite(argument)) continue;
      kept.push_back(
          Bind(Atom::Variable("constant", argument.type()), "alias", {argument}, binding.location));
      argument = kept.back().variable;
    }
    Binding& last = kept.emplace_back(std::move(binding));
    const Atom variable = last.variable;
    // An empty tuple may follow a tail call.
    if (!names_.contains(variable) || !LeavesNoInstruction(last) ||
        variable.type() == Type::Tuple({}))
      return;
    if (!IsFreeScalar(variable.type())) return Copy(variable, last.location, kept);
    last.variable = Atom::Variable("original", variable.type());
    kept.push_back(BindBuiltin(variable, builtin_name::kCopy, {last.variable}, last.location));
  }

  const AtomMap<std::string> names_;
  AtomMap<Atom> copies_;
};

}  // namespace

void KeepVariables(Program& program) {
  program.is_for_debugging = true;
  for (Function& function : program.functions) Keeper(function).Keep(function.body);
}

}  // namespace limber::compiler
