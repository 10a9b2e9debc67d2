// Makes a program of a model: `main`, without the work that nothing uses.

#include "compiler/frontend/onnx/importer.h"

#include <utility>

#include "compiler/frontend/onnx/main_function.h"

namespace limber::compiler {

ImportedModel ImportOnnx(std::string_view bytes, const onnx::ExternalData& external,
                         const CompileOptions& options) {
  Problems problems;
  onnx::Model model =
      onnx::ReadModel(bytes, external, options.weights.value_or(std::vector<Weight>()), problems);
  ImportedModel imported;
  auto [main, signature] =
      onnx::BuildMain(std::move(model), options.dimensions, imported.program, problems);
  if (!options.debug) DropUnusedTensors(main.body);
  imported.program.functions.push_back(std::move(main));
  imported.signature = std::move(signature);
  return imported;
}

}  // namespace limber::compiler
