// An ONNX model as plain data, so that only its reader sees protobuf.

#ifndef LIMBER_COMPILER_FRONTEND_ONNX_FILE_MODEL_H_
#define LIMBER_COMPILER_FRONTEND_ONNX_FILE_MODEL_H_

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/frontend/common/problems.h"
#include "compiler/frontend/onnx/file/external_data.h"
#include "compiler/frontend/onnx/file/graph.h"
#include "compiler/frontend/onnx/file/narrow_types.h"
#include "compiler/frontend/onnx/file/strings.h"
#include "compiler/ir/graph/nodes.h"
#include "compiler/ir/graph/traverse.h"
#include "limber/compile_options.h"
#include "limber/signature.h"

namespace limber::compiler::onnx {

// An operator that the model defines.
struct LocalFunction {
  int64_t opset = 0;
  Graph body;
  std::set<std::string> attribute_names;
  Attributes defaults;
};

// By the constant that holds the bytes.
using NarrowTensors = AtomMap<NarrowTensor>;

// What an input is, if its variable's type does not say.
struct UnusualInput {
  Outline outline;
  const NarrowType* narrow = nullptr;
};

struct Model {
  int64_t opset = 0;  // Of the default domain.
  Atoms inputs;       // Variables. Dimensions that share a label share a symbol.
  // Variables for the inputs that have a default, which is the weight of the same name.
  Atoms optional_inputs = {};
  Graph graph;
  std::set<std::string> initializer_names = {};    // In every graph.
  std::map<std::string, LocalFunction> functions;  // By the type of the nodes that call them.
  NarrowTensors narrow_tensors = {};
  std::shared_ptr<const Strings> strings = nullptr;
  std::map<std::string, UnusualInput> unusual_inputs = {};
  std::vector<std::vector<std::string>> output_labels = {};  // For each dimension, if it has one.
  // As in a Signature.
  std::map<std::string, std::string> about = {};
  std::map<std::string, std::string> metadata = {};
};

// Throws CompileError if `bytes` is not a model. A tensor or an input that cannot be used is added
// to `problems` and left out. `replacements` take the place of the initializers of their names.
Model ReadModel(std::string_view bytes, const ExternalData& external,
                const std::vector<Weight>& replacements, Problems& problems);

// The paths of the files that ReadModel would read. Throws CompileError.
std::set<std::string> ExternalFiles(std::string_view bytes, const ExternalData& external);

// The outline of a tensor of that element type, before any shape is known.
Outline OutlineFromCode(int64_t code);

// The dtype for one of ONNX's element type numbers. Throws CompileError if there is none.
DType DTypeFromCode(int64_t code);

}  // namespace limber::compiler::onnx

#endif  // LIMBER_COMPILER_FRONTEND_ONNX_FILE_MODEL_H_
