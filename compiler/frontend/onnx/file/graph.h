// An ONNX graph and its nodes, as plain data.

#ifndef LIMBER_COMPILER_FRONTEND_ONNX_FILE_GRAPH_H_
#define LIMBER_COMPILER_FRONTEND_ONNX_FILE_GRAPH_H_

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/frontend/common/outline.h"

namespace limber::compiler::onnx {

struct Graph;

struct Attribute {
  // A number, a string, a tensor, or a tuple of numbers or strings. Any other kind is None.
  // In ai.onnx.ml, where lists are long, they are tensors too.
  Atom value;
  std::shared_ptr<const Graph> graph = nullptr;
  std::string reference = {};  // In a function: the caller's attribute that this stands for.
  std::optional<Outline> type = std::nullopt;
};
using Attributes = std::map<std::string, Attribute>;

struct Node {
  std::string name;                  // Its first output's, if the file gives none.
  std::string type;                  // With its domain in front, unless that is the default one.
  std::vector<std::string> inputs;   // An empty name leaves an optional input out,
  std::vector<std::string> outputs;  // and likewise an output.
  Attributes attributes;
};

struct Graph {
  std::vector<std::string> inputs;  // Without those that have an initializer.
  Atoms weights;                    // Named constants.
  std::vector<Node> nodes;
  std::vector<std::string> outputs;
  std::set<std::string> vector_inputs = {};  // Those that are declared to have rank 1.
};

}  // namespace limber::compiler::onnx

#endif  // LIMBER_COMPILER_FRONTEND_ONNX_FILE_GRAPH_H_
