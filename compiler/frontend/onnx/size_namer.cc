// Equal expressions get one symbol, for as long as it is in scope.

#include "compiler/frontend/onnx/size_namer.h"

#include "compiler/ops/common/broadcast.h"

namespace limber::compiler::onnx {
namespace {

// Sizes read at run time nest inside each other from node to node. Past this, one gets a symbol.
constexpr int kLargestSizeExpression = 40;
constexpr size_t kMostSources = 16;

// On a general path, these would grow with every layer, and make each proof slow.
bool IsHardToProve(const Expr& node) {
  return node.Is(ExprKind::kSelect) || (IsDivision(node->kind) && !node[1].AsInteger());
}

}  // namespace

bool SizeNamer::IsSimple(const Expr& size) const {
  int nodes = 0;
  bool is_hard = false;
  Visit(size, [&](const Expr& node) {
    ++nodes;
    is_hard |= IsHardToProve(node);
  });
  return nodes <= kLargestSizeExpression && !(is_hard && path_.is_general);
}

// The sizes that have been broadcast together to make `size`, in any number of steps.
ExprSet SizeNamer::Sources(const Expr& size) const {
  ExprSet sources;
  for (const Expr& candidate : BroadcastCandidates(size)) {
    const auto named = sources_.find(candidate);
    sources.merge(named != sources_.end() ? ExprSet(named->second) : ExprSet{candidate});
  }
  return sources;
}

Expr SizeNamer::Simplified(const Expr& size, const Atoms& inputs) {
  // Where the node has tied a size after all, as Concat does, the other one takes its place.
  for (size_t i = 0; path_.untied.contains(size) && i < inputs.size(); ++i) {
    for (const Expr& other : inputs[i].type().dimensions.value_or(Exprs())) {
      const bool is_tied = other.Is(ExprKind::kVariable) && !path_.untied.contains(other);
      if (is_tied && builder_.analyzer().CanProveEqual(size, other)) return other;
    }
  }
  if (IsSimple(size)) return size;
  // Broadcasting with the same size again, as each layer does with a mask, changes nothing.
  const ExprSet sources = Sources(size);
  for (const Expr& candidate : BroadcastCandidates(size)) {
    if (candidate.Is(ExprKind::kVariable) && Sources(candidate) == sources) return candidate;
  }
  Expr& symbol = symbols_.try_emplace(size, 0).first->second;
  if (!symbol.Is(ExprKind::kVariable) || !builder_.IsDefined(symbol))
    symbol = builder_.NewSymbol("size");
  if (sources.size() <= kMostSources) sources_.emplace(symbol, sources);
  return symbol;
}

Atom SizeNamer::Simplified(const Atom& result, const Atoms& inputs) {
  if (!result.IsVariable() || !result.type().dimensions) return result;
  Exprs shape;
  for (const Expr& size : result.shape()) shape.push_back(Simplified(size, inputs));
  return shape == result.shape() ? result
                                 : builder_.MatchCast(result, Type::Tensor(result.dtype(), shape));
}

}  // namespace limber::compiler::onnx
