// Gives variables the types that their annotations spell.

#ifndef LIMBER_COMPILER_FRONTEND_SCRIPT_RETYPE_H_
#define LIMBER_COMPILER_FRONTEND_SCRIPT_RETYPE_H_

#include "compiler/ir/graph/traverse.h"

namespace limber::compiler::script {

// After a check, `min(n, 6)` and `n` may be one size. Keeping the annotated one makes printed text
// parse back to itself, wherever a pass has moved the binding since its type was inferred.
class Retyping {
 public:
  // Does nothing unless the types are equivalent, given `facts`.
  void Note(const Atom& variable, const Type& annotation, const Analyzer& facts);
  void Apply(Block& block);

 private:
  Atom Replaced(const Atom& atom) const;

  AtomMap<Atom> replacements_;
};

}  // namespace limber::compiler::script

#endif  // LIMBER_COMPILER_FRONTEND_SCRIPT_RETYPE_H_
