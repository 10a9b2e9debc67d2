// The one traversal and the one rewriter of graph IR.

#ifndef LIMBER_COMPILER_IR_GRAPH_TRAVERSE_H_
#define LIMBER_COMPILER_IR_GRAPH_TRAVERSE_H_

#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "absl/functional/function_ref.h"
#include "compiler/ir/graph/builder.h"
#include "compiler/ir/graph/nodes.h"

namespace limber::compiler {

// Their order is not repeatable, so nothing that reaches the output may iterate over one.
template <typename Mapped>
using AtomMap = std::unordered_map<Atom, Mapped, AtomHash>;
using AtomSet = std::unordered_set<Atom, AtomHash>;

// Calls `visit` on each binding, before those in its blocks.
void VisitBindings(const Block& block, absl::FunctionRef<void(const Binding&)> visit);

// These two look through tuples.
void VisitLeaves(const Atom& atom, absl::FunctionRef<void(const Atom&)> visit);
Atom MapLeaves(const Atom& atom, absl::FunctionRef<Atom(const Atom&)> map);

// Every leaf that a binding or a block uses, in nested blocks and their results too.
void VisitUses(const Binding& binding, absl::FunctionRef<void(const Atom&)> visit);
void VisitUses(const Block& block, absl::FunctionRef<void(const Atom&)> visit);
AtomMap<int> CountUses(const Block& block);

// The first name that the source gave each value, in nested blocks too.
AtomMap<std::string> SourceNames(const Block& block);

// Decides what one binding becomes. The binding's arguments are already replaced, and its blocks
// already rewritten. Return nullopt to keep it, or emit others through the builder and return the
// atom that replaces its variable.
using BindingRewrite = absl::FunctionRef<std::optional<Atom>(Builder&, const Binding&)>;

// Rebuilds a function in order. Variables that aren't replaced keep their identity.
Function RewriteFunction(const Program& program, const Function& function, BindingRewrite rewrite);
// The same for every function. `rewrite` may add kernels to `program`.
void RewriteFunctions(Program& program, BindingRewrite rewrite);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_IR_GRAPH_TRAVERSE_H_
