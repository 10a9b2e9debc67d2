// Follows each allocation through its aliases to its last use. A use that isn't known to be
// harmless is an escape, so a new operator is safe by default.

#include "compiler/analysis/lifetimes.h"

#include <utility>

#include "compiler/analysis/lowered_forms.h"
#include "compiler/ops/language/kernel_call.h"

namespace limber::compiler {
namespace {

class LifetimeFinder {
 public:
  explicit LifetimeFinder(const Program& program) : program_(program) {}

  AtomMap<Lifetime> Run(const Block& body) {
    Walk(body);
    return std::move(lifetimes_);
  }

 private:
  // `atom` with each alias replaced by what it stands for.
  Atom Resolve(const Atom& atom) const {
    return MapLeaves(atom, [&](const Atom& leaf) {
      const auto found = leaf.IsVariable() ? aliases_.find(leaf) : aliases_.end();
      return found == aliases_.end() ? leaf : found->second;
    });
  }

  void Use(const Atom& atom, bool escapes) {
    VisitLeaves(Resolve(atom), [&](const Atom& leaf) {
      const auto found = leaf.IsVariable() ? lifetimes_.find(leaf) : lifetimes_.end();
      if (found == lifetimes_.end()) return;
      found->second.last = position_;
      found->second.escapes |= escapes;
    });
  }

  bool OnlyReads(const Binding& binding) const {
    return binding.Is("if") || binding.Is("shape_of") || binding.Is("tensor_to_shape") ||
           DirectlyCalledKernel(program_, binding) != nullptr;
  }

  void FollowField(const Binding& item) {
    const Atom tuple = Resolve(item.arguments[0]);
    const int64_t index = item.arguments[1].integer();
    if (tuple.Is(Atom::Kind::kTuple) && index < std::ssize(tuple.fields())) {
      aliases_.emplace(item.variable, tuple.fields()[index]);
    } else {
      Use(tuple, /*escapes=*/true);
    }
  }

  void Walk(const Binding& binding) {
    ++position_;
    if (binding.Is("builtin.alloc_tensor") || binding.Is("memory.alloc_tensor")) {
      lifetimes_.emplace(binding.variable, Lifetime{position_, position_});
    } else if (binding.Is("alias") || binding.Is("match_cast") || IsView(binding)) {
      Use(binding.arguments[0], /*escapes=*/false);
      aliases_.emplace(binding.variable, Resolve(binding.arguments[0]));
    } else if (binding.Is("tuple_item")) {
      FollowField(binding);
    } else if (OnlyReads(binding)) {
      for (const Atom& argument : binding.arguments) Use(argument, /*escapes=*/false);
      for (const Block& branch : binding.blocks) Walk(branch);
    } else {
      VisitUses(binding, [&](const Atom& leaf) { Use(leaf, /*escapes=*/true); });
    }
  }

  void Walk(const Block& block) {
    for (const Binding& binding : block.bindings) Walk(binding);
    Use(block.result, /*escapes=*/true);
  }

  const Program& program_;
  int position_ = 0;
  AtomMap<Atom> aliases_;
  AtomMap<Lifetime> lifetimes_;
};

}  // namespace

AtomMap<Lifetime> FindLifetimes(const Program& program, const Function& function) {
  return LifetimeFinder(program).Run(function.body);
}

}  // namespace limber::compiler
