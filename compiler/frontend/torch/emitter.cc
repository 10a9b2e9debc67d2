// Hands each node to its converter. A node that has none holds PyTorch's decomposition of it, as a
// graph whose nodes take the outer one's place in errors and in the debugger.

#include "compiler/frontend/torch/emitter.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "compiler/frontend/common/problems.h"
#include "compiler/frontend/torch/converters/converter.h"
#include "compiler/ir/graph/source_node.h"
#include "limber/value.h"

namespace limber::compiler::torch {
namespace {

class Emitter {
 public:
  explicit Emitter(Builder& builder) : builder_(builder) {}

  Atoms EmitMain(const Graph& graph, const Atoms& inputs, Scope& scope) {
    Atoms results;
    try {
      results = EmitGraph(graph, inputs, scope, nullptr);
    } catch (const Undefined& undefined) {
      if (problems_.empty()) Fail("nothing gives ", undefined.name, " a value");
    }
    problems_.ThrowIfAny();
    return results;
  }

 private:
  // `whole` is the node that the graph decomposes, if any.
  Atoms EmitGraph(const Graph& graph, const Atoms& inputs, Scope& scope, const Node* whole) {
    if (inputs.size() != graph.inputs.size())
      Fail("its graph takes ", graph.inputs.size(), " inputs, but is given ", inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) scope.Define(graph.inputs[i], inputs[i]);
    const Location location = builder_.location();
    for (const Node& node : graph.nodes) {
      try {
        EmitNode(node, scope, whole);
      } catch (const CompileError& error) {
        Refuse(whole != nullptr ? *whole : node, error.what());
      } catch (const Undefined& undefined) {
        if (problems_.empty()) Refuse(node, "nothing gives " + undefined.name + " a value");
        NoteUnsupported(node, whole);
      }
    }
    builder_.set_location(location);
    return scope.Evaluate({.kind = Term::Kind::kList, .items = graph.outputs}).fields();
  }

  void Refuse(const Node& node, const std::string& why) {
    const Location& at = node.location;
    problems_.Add(at.line > 0 ? "line" : "node",
                  at.line > 0 ? absl::StrCat(at.file, ":", at.line) : at.node,
                  absl::StrCat(at.operation, ": ", why));
  }

  // What a node holds belongs in the one error too, even if it was never reached.
  void NoteUnsupported(const Node& node, const Node* whole) {
    if (!node.problem.empty()) Refuse(whole != nullptr ? *whole : node, node.problem);
    for (const Argument& argument : node.arguments) {
      if (argument.value.graph == nullptr) continue;
      for (const Node& inner : argument.value.graph->nodes)
        NoteUnsupported(inner, argument.name == kDecomposition && whole == nullptr ? &node : whole);
    }
  }

  static std::shared_ptr<SourceNode> Describe(const Node& node, const Scope& scope) {
    const auto described = std::make_shared<SourceNode>(SourceNode{.callers = node.callers});
    for (const auto& [name, term, is_default] : node.arguments) {
      const size_t before = described->inputs.size();
      for (const Term& item : term.kind == Term::Kind::kList ? term.items : std::vector{term}) {
        if (item.kind == Term::Kind::kValue)
          described->inputs.push_back({item.name, scope.Evaluate(item).type()});
      }
      if (described->inputs.size() == before && !is_default && term.graph == nullptr)
        described->AddAttribute(name, scope.Evaluate(term));
    }
    return described;
  }

  Atom Convert(const Node& node, const Scope& scope, const Node* whole) {
    const bool is_decomposed = !node.arguments.empty() && node.arguments[0].name == kDecomposition;
    NodeView view(node, scope, [&](const Graph& graph, const Atoms& inputs) {
      Scope inner(builder_, &scope);
      return EmitGraph(graph, inputs, inner, is_decomposed && whole == nullptr ? &node : whole);
    });
    if (is_decomposed) return Atom::Tuple(view.Call(0, view.Get(1).fields()));
    Atom result = FindConverter(node.operation, view.has_complex()).convert(view);
    for (const std::string& name : view.Unread())
      Fail("the argument ", name, " of ", node.operation, " is not supported");
    return result;
  }

  void EmitNode(const Node& node, Scope& scope, const Node* whole) {
    if (!node.problem.empty()) Fail(node.problem);
    const std::shared_ptr<SourceNode> described = Describe(node, scope);
    if (whole == nullptr) {
      Location location = node.location;
      location.operands = described;
      builder_.set_location(std::move(location));
    }
    const Atom result = Convert(node, scope, whole);
    const Atoms results = result.Is(Atom::Kind::kTuple) ? result.fields() : Atoms{result};
    for (size_t i = 0; i < node.results.size(); ++i) {
      const Declaration& declared = node.results[i];
      if (i >= results.size() || results[i].IsNone()) {
        if (declared.is_used) Fail("result ", i, " is not supported");
        continue;
      }
      if (declared.name.empty()) continue;
      const Atom value = scope.Define(declared, results[i]);
      described->outputs.push_back({declared.name, value.type()});
      // A name must not keep a weight alive once it is folded or packed.
      if (whole == nullptr) builder_.Name(declared.name, value.IsConstant() ? Atom() : value);
    }
  }

  static constexpr char kDecomposition[] = "decomposition";

  Builder& builder_;
  Problems problems_;
};

}  // namespace

Atoms EmitModel(const Graph& graph, const Atoms& inputs, Scope& scope) {
  return Emitter(scope.builder()).EmitMain(graph, inputs, scope);
}

}  // namespace limber::compiler::torch
