// A PyTorch graph as plain data, read from the JSON that python/limber/pytorch/_graph.py writes.
// That text passes only between the two halves of one build, so it has no version.

#ifndef LIMBER_COMPILER_FRONTEND_TORCH_GRAPH_H_
#define LIMBER_COMPILER_FRONTEND_TORCH_GRAPH_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/ir/graph/nodes.h"
#include "limber/compile_options.h"

namespace limber::compiler::torch {

struct Graph;

// An argument, a size or a condition.
struct Term {
  enum class Kind : uint8_t { kLiteral, kList, kValue, kSymbol, kFormula, kGraph };

  Kind kind = Kind::kLiteral;
  Atom literal = {};
  std::string name = {};  // Of a value, a symbol or a formula's function.
  std::vector<Term> items = {};
  std::shared_ptr<const Graph> graph = nullptr;
};

// A value, with the type that PyTorch has worked out for it.
struct Declaration {
  std::string name;  // Empty for a result that is None.
  DType dtype = DType::kFloat32;
  std::vector<Term> sizes = {};  // A tensor's, or the one value of a scalar.
  bool is_scalar = false;
  // Such a tensor is held as reals, with one more axis for the real and the imaginary part.
  bool is_complex = false;
  bool is_used = true;
};

struct Argument {
  std::string name;
  Term value;
  bool is_default = false;
};

struct Node {
  std::string operation;  // "add.Tensor"
  std::vector<Argument> arguments;
  std::vector<Declaration> results;
  std::string problem;  // Why it cannot be imported, if Python knows that already.
  Location location;
  std::vector<SourceLocation> callers;  // From the outermost `forward` inwards.
};

struct Graph {
  std::vector<Declaration> inputs;
  std::vector<Node> nodes;
  std::vector<Term> outputs;
};

struct Model {
  struct Range {
    Term size;
    std::optional<int64_t> lowest;
    std::optional<int64_t> highest;
  };

  struct Constant {
    Declaration declared;
    Atom value;
    bool is_state;  // The graph changes it. A call may pass its value, after the inputs.
  };

  Graph graph;
  std::vector<Constant> weights = {};
  std::vector<Range> ranges;
  std::vector<Term> guards;  // What PyTorch assumed of the sizes while it traced.
  std::vector<std::string> result_names;
};

// `weights` has the elements of each weight that `text` declares. Those in `replacements` win.
Model ReadModel(std::string_view text, const std::vector<Weight>& weights,
                const std::vector<Weight>& replacements);

}  // namespace limber::compiler::torch

#endif  // LIMBER_COMPILER_FRONTEND_TORCH_GRAPH_H_
