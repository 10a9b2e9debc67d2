// share-weights: weights that have several readers are stored once, and decoded by each reader. A
// table of embeddings that may be tied to a packed matrix is read from the same panels.

#include <map>
#include <utility>

#include "compiler/ir/graph/effects.h"
#include "compiler/ir/graph/traverse.h"
#include "compiler/passes/common/cleanup.h"
#include "compiler/passes/common/packing.h"
#include "compiler/passes/passes.h"

namespace limber::compiler {
namespace {

struct PackedMatrix {
  PanelShape panels;
  DType dtype;
};
// By a matrix's columns and depth.
using PackedMatrices = std::map<std::pair<int64_t, int64_t>, PackedMatrix>;

void NoteMatrix(const Binding& binding, PackedMatrices& matrices) {
  if (!binding.op->name.starts_with("packed.") || !binding.op->name.ends_with("matmul")) return;
  const Exprs& shape = binding.arguments[1].shape();
  const int64_t group = binding.arguments.back().integer();
  if (shape.size() != 3 || !shape[1].AsInteger()) return;
  matrices.insert({{binding.arguments[2].integer(), shape[1]->integer * group},
                   {{shape[2]->integer / group, group}, binding.arguments[1].dtype()}});
}

// A table that has a row for each column of a packed matrix is packed in the same way. If the two
// are tied, their bytes are then equal, and fold-constants keeps one copy.
Tensor AsTiedTable(const Tensor& table, const PackedMatrices& matrices,
                   const EncodingFinder& finder) {
  if (table.rank() != 2) return table;
  const int64_t rows = table.size(0).AsInteger().value_or(0);
  const auto found = matrices.find({rows, table.size(1).AsInteger().value_or(0)});
  // The panels are slower to gather from, and a square matrix is most likely a layer's.
  if (found == matrices.end() || rows <= found->first.second) return table;
  const auto& [panels, dtype] = found->second;
  const Encoding weights = finder.Find(table.Swapped(0, 1));
  const bool has_bytes =
      IsInteger(dtype) && ByteSize(dtype) == 1 && weights.scale && weights.HasIntegerBytes();
  return Packed(has_bytes ? weights.WithCodes(dtype) : weights, panels, finder)
      .Apply("packed.columns", {Atom::Scalar(rows), Atom::Scalar(panels.group)})
      .As(table.dtype());
}

// The same weights, decoded anew. Only what has one reader can be fused into it.
Atom Unshared(Builder& builder, const Atom& weights) {
  const Binding* found = weights.IsVariable() ? builder.FindBinding(weights) : nullptr;
  if (found == nullptr || !IsDecoding(*found)) return weights;
  Binding copy = *found;
  for (Atom& argument : copy.arguments) argument = Unshared(builder, argument);
  copy.variable = builder.NewVariable(weights.text(), weights.type());
  builder.Emit(copy);
  return copy.variable;
}

Function WithOwnWeights(const Program& program, const Function& function) {
  PackedMatrices matrices;
  VisitBindings(function.body, [&](const Binding& binding) { NoteMatrix(binding, matrices); });
  const EncodingFinder finder(program, function);
  const AtomSet overwritten = OverwrittenVariables(program, function);
  return RewriteFunction(
      program, function, [&](Builder& builder, Binding binding) -> std::optional<Atom> {
        const bool is_take = binding.Is("take") && binding.arguments[0].type().dimensions;
        if (!is_take && !binding.Is("packed.scaled_matmul")) return std::nullopt;
        Atom& weights = binding.arguments[is_take ? 0 : 1];
        if (!overwritten.empty() && !weights.IsConstant()) return std::nullopt;
        if (is_take && !IsWeight(builder, weights)) return std::nullopt;
        if (is_take && binding.arguments[2] == Atom::Scalar(0))
          weights = AsTiedTable({builder, weights}, matrices, finder);
        weights = Unshared(builder, weights);
        builder.Emit(binding);
        return binding.variable;
      });
}

}  // namespace

void ShareWeights(Program& program) {
  for (Function& function : program.functions) {
    function = WithOwnWeights(program, function);
    RemoveDeadBindings(function);
  }
}

}  // namespace limber::compiler
