// Makes a program of a model: `main`, without the work that nothing uses.

#include "compiler/frontend/onnx/importer.h"

#include <algorithm>
#include <utility>

#include "compiler/frontend/onnx/main_function.h"
#include "compiler/ir/graph/traverse.h"

namespace limber::compiler {
namespace onnx {
namespace {

// Most of an export is shape arithmetic that tracking has left unused. Dropping it here keeps it
// out of the printed program, and out of one that is run unoptimised.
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

}  // namespace
}  // namespace onnx

ImportedModel ImportOnnx(std::string_view bytes, const onnx::ExternalData& external,
                         const CompileOptions& options) {
  onnx::Problems problems;
  onnx::Model model =
      onnx::ReadModel(bytes, external, options.weights.value_or(std::vector<Weight>()), problems);
  ImportedModel imported;
  auto [main, signature] =
      onnx::BuildMain(std::move(model), options.dimensions, imported.program, problems);
  if (!options.debug) onnx::DropUnusedTensors(main.body);
  imported.program.functions.push_back(std::move(main));
  imported.signature = std::move(signature);
  return imported;
}

}  // namespace limber::compiler
