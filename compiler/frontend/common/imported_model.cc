// Walks a block backwards, and keeps what is used.

#include "compiler/frontend/common/imported_model.h"

#include <algorithm>
#include <utility>

#include "compiler/ir/graph/operator.h"
#include "compiler/ir/graph/traverse.h"

namespace limber::compiler {

void DropUnusedTensors(Block& body) {
  AtomSet used;
  const auto use = [&](const Atom& leaf) { used.insert(leaf); };
  VisitLeaves(body.result, use);
  std::vector<Binding> kept;
  for (auto binding = body.bindings.rbegin(); binding != body.bindings.rend(); ++binding) {
    const bool is_tensor_work =
        binding->op->element || binding->op->compose || binding->op->body || binding->Is("alias");
    if (is_tensor_work && !used.contains(binding->variable)) continue;
    for (Block& inner : binding->blocks) DropUnusedTensors(inner);
    VisitUses(*binding, use);
    kept.push_back(std::move(*binding));
  }
  std::reverse(kept.begin(), kept.end());
  body.bindings = std::move(kept);
}

}  // namespace limber::compiler
