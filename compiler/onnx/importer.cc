// Makes a program of a model: the caller's weights in place of its own, `main`, and a body without
// the work that nothing uses.

#include "compiler/onnx/importer.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "compiler/graph/traverse.h"
#include "compiler/onnx/main_function.h"

namespace limber::compiler {
namespace onnx {
namespace {

void ReplaceWeights(Atoms& weights, const std::vector<Weight>& given) {
  std::map<std::string, Atom*> by_name;
  for (Atom& weight : weights) by_name.emplace(weight.text(), &weight);
  for (const auto& [name, tensor] : given) {
    const auto found = by_name.find(name);
    if (found == by_name.end()) Fail("the model has no initializer named \"", name, "\"");
    if (!tensor.is_tensor()) Fail("the weight ", name, " must be a tensor");
    absl::StatusOr<Value> owned = tensor.Owned();
    if (!owned.ok()) Fail(owned.status().message());
    const Atom weight = Atom::Constant(*std::move(owned), name);
    if (weight.type() != found->second->type()) {
      Fail("the initializer ", name, " is ", ToString(found->second->type()), ", but is given ",
           ToString(weight.type()));
    }
    *found->second = weight;
  }
}

// Most of an export is shape arithmetic that tracking has left unused. Dropping it here keeps it
// out of the printed program, and out of one that is run unoptimised.
void DropUnusedTensors(Block& body) {
  AtomSet used;
  const auto use = [&](const Atom& leaf) { used.insert(leaf); };
  VisitLeaves(body.result, use);
  std::vector<Binding> kept;
  for (auto binding = body.bindings.rbegin(); binding != body.bindings.rend(); ++binding) {
    const bool is_tensor_work = binding->op->element || binding->op->compose || binding->op->body;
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
  onnx::Model model = onnx::ReadModel(bytes, external, problems);
  if (options.weights && problems.empty())
    onnx::ReplaceWeights(model.graph.weights, *options.weights);
  ImportedModel imported;
  auto [main, signature] =
      onnx::BuildMain(std::move(model), options.dimensions, imported.program, problems);
  if (!options.debug) onnx::DropUnusedTensors(main.body);
  imported.program.functions.push_back(std::move(main));
  imported.signature = std::move(signature);
  return imported;
}

}  // namespace limber::compiler
