// Reads a graph that torch.export has traced into the graph IR.

#ifndef LIMBER_COMPILER_FRONTEND_TORCH_IMPORTER_H_
#define LIMBER_COMPILER_FRONTEND_TORCH_IMPORTER_H_

#include <string>
#include <string_view>
#include <vector>

#include "compiler/frontend/common/imported_model.h"
#include "limber/compile_options.h"

namespace limber::compiler {

// Throws one CompileError that lists everything it could not import. The program's constants share
// the memory of `weights`.
ImportedModel ImportTorch(std::string_view graph, const std::vector<Weight>& weights,
                          const CompileOptions& options);

// Those that have a converter: "add" for every overload, or "max.dim" for one.
std::vector<std::string> TorchOperatorNames();

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_FRONTEND_TORCH_IMPORTER_H_
