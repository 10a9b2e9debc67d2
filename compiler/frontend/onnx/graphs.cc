// Walks each graph in order, and hands each node to its converter. A function is emitted in place
// at each call, since its types depend on the call's.

#include "compiler/frontend/onnx/graphs.h"

#include <algorithm>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "compiler/frontend/onnx/boundary.h"
#include "compiler/frontend/onnx/converters/converter.h"
#include "compiler/frontend/onnx/rank_fork.h"
#include "compiler/frontend/onnx/size_namer.h"
#include "compiler/ir/graph/source_node.h"
#include "compiler/ops/common/support.h"
#include "limber/value.h"

namespace limber::compiler::onnx {
namespace {

constexpr int kDeepestNesting = 32;
// A small file can call functions, and nest loops, into a very large program.
constexpr int64_t kMostInnerNodes = 250'000;

// Abandons the node that holds a graph, once a problem inside it has been noted.
struct InnerProblem {};

// `node` with the function's arguments in place of its references. One that is absent is left out.
Node Resolved(Node node, const Scope& scope) {
  node.name = scope.prefix + node.name;
  Attributes attributes;
  for (auto& [name, attribute] : node.attributes) {
    if (attribute.reference.empty()) {
      attributes.emplace(name, std::move(attribute));
    } else if (scope.arguments == nullptr) {
      Fail("the attribute ", name, " refers to a function's, but is in no function");
    } else if (const auto given = scope.arguments->find(attribute.reference);
               given != scope.arguments->end()) {
      attributes.emplace(name, given->second);
    }
  }
  node.attributes = std::move(attributes);
  return node;
}

// What to do about an operator that has no converter.
const char* Advice(std::string_view type) {
  if (type.starts_with("com.microsoft."))
    return "export the model without ONNX Runtime's optimiser";
  if (type.find('.') != type.npos && !type.starts_with("ai.onnx."))
    return "define it in the model, as a local function";
  return "move this step out of the model, or write it with other operators";
}

class Emitter {
 public:
  Emitter(const Model& model, const Path& path, Builder& builder, Problems& problems)
      : model_(model),
        path_(path),
        builder_(builder),
        problems_(problems),
        import_(model, builder),
        sizes_(builder, path) {}

  Emitted EmitMain() {
    Scope scope = {.opset = model_.opset};
    Boundary boundary(model_, import_);
    for (const Atom& input : model_.inputs) {
      std::ranges::copy(input.type().dimensions.value_or(Exprs()),
                        std::inserter(input_sizes_, input_sizes_.end()));
      builder_.Name(input.text(), input);
      scope.Define(input.text(), boundary.Enter(input));
    }
    EmitGraph(model_.graph, scope);
    problems_.ThrowIfAny();
    Emitted emitted;
    Atoms results = Outputs(model_.graph, scope);
    for (Atom& result : results) {
      emitted.unusual.push_back(boundary.Describe(result));
      result = boundary.Leave(result);
    }
    emitted.result = results.size() == 1 ? results[0] : Atom::Tuple(results);
    return emitted;
  }

 private:
  // These two return whether every node was emitted.
  bool EmitGraph(const Graph& graph, Scope& scope) {
    for (const Atom& weight : graph.weights) scope.Define(weight.text(), weight);
    Nodes nodes;
    for (const Node& node : graph.nodes) nodes.push_back(&node);
    return EmitNodes(std::move(nodes), scope);
  }

  bool EmitNodes(Nodes nodes, Scope& scope) {
    bool is_whole = true;
    const bool ends_before_product = scope.precedes_product;
    const auto is_product = [&](const Node* node) { return MayHoldProduct(*node); };
    auto products_left = std::ranges::count_if(nodes, is_product);
    for (auto next = nodes.begin(); next != nodes.end();) {
      const Node& node = **next;
      if (const std::string* name = InputOfOpenRank(node, scope)) {
        scope.precedes_product = ends_before_product || products_left > 0;
        nodes = Fork(*name, {next, nodes.end()}, scope, is_whole);
        next = nodes.begin();
        products_left = std::ranges::count_if(nodes, is_product);
        continue;
      }
      if (is_product(*next++)) --products_left;
      scope.precedes_product = ends_before_product || products_left > 0;
      bool is_emitted = false;
      problems_.Attempt("node", scope.prefix + node.name,
                        [&] { is_emitted = EmitNode(Resolved(node, scope), scope); });
      if (!is_emitted) NoteUnsupportedWithin(node, scope.prefix, scope.depth);
      is_whole &= is_emitted;
    }
    return is_whole;
  }

  const std::string* InputOfOpenRank(const Node& node, const Scope& scope) const {
    const Converter* converter = FindConverter(node.type);
    if (converter == nullptr || converter->takes == Takes::kAnything ||
        model_.functions.contains(node.type))
      return nullptr;
    for (const std::string& name : node.inputs) {
      const Atom* value = name.empty() ? nullptr : scope.Find(name);
      if (value != nullptr && value->IsVariable() && !value->type().dimensions &&
          import_.outlines.Of(*value).shapes.size() > 1)
        return &name;
    }
    return nullptr;
  }

  // Emits the nodes that do not depend on the value `name`, and some that do. Returns the others.
  Nodes Fork(const std::string& name, Nodes nodes, Scope& scope, bool& is_whole) {
    const Nodes dependents = TakeDependents(name, nodes);
    is_whole &= EmitNodes(std::move(nodes), scope);
    return ForkByRank(name, dependents, scope, import_, [&](Nodes some, Scope& inner) {
      CountInner(some.size(), inner);
      Problems earlier = std::exchange(problems_, {});
      const std::set<const Graph*> searched = searched_;
      const absl::Cleanup restore = [&] {
        problems_ = std::move(earlier);
        searched_ = searched;
      };
      const bool makes_sense = EmitNodes(std::move(some), inner) && problems_.empty();
      CountInner(0, inner);  // A limit that was met inside says nothing about this rank.
      return makes_sense;
    });
  }

  void CountInner(size_t nodes, const Scope& scope) {
    if (scope.depth > kDeepestNesting)
      Fail("graphs and functions nest beyond the limit of ", kDeepestNesting);
    inner_nodes_ += static_cast<int64_t>(nodes) + 1;
    if (inner_nodes_ > kMostInnerNodes)
      Fail("graphs and functions expand beyond the limit of ", kMostInnerNodes, " nodes");
  }

  bool MayHoldProduct(const Node& node) const {
    constexpr std::string_view kStems[] = {"MatMul", "Gemm", "Conv", "Einsum", "Attention"};
    const auto names_it = [&](std::string_view stem) { return node.type.find(stem) != stem.npos; };
    const auto is_graph = [](const auto& attribute) { return attribute.second.graph != nullptr; };
    return std::ranges::any_of(kStems, names_it) || model_.functions.contains(node.type) ||
           std::ranges::any_of(node.attributes, is_graph);
  }

  void RequireSupported(const Node& node) const {
    if (FindConverter(node.type) == nullptr && !model_.functions.contains(node.type))
      Fail("the operator ", node.type, " is not supported; ", Advice(node.type));
  }

  // What a node holds or calls belongs in the one error too, even if it was never reached.
  void NoteUnsupportedWithin(const Node& node, const std::string& prefix, int depth) {
    const auto search = [&](const Graph& graph, const std::string& inner_prefix) {
      if (depth > kDeepestNesting || !searched_.insert(&graph).second) return;
      for (const Node& inner : graph.nodes) {
        problems_.Attempt("node", inner_prefix + inner.name, [&] { RequireSupported(inner); });
        NoteUnsupportedWithin(inner, inner_prefix, depth + 1);
      }
    };
    for (const auto& [name, attribute] : node.attributes) {
      if (attribute.graph != nullptr) search(*attribute.graph, prefix);
    }
    if (const auto function = model_.functions.find(node.type); function != model_.functions.end())
      search(function->second.body, prefix + node.name + "/");
  }

  Atoms Outputs(const Graph& graph, const Scope& scope) {
    Atoms results;
    for (const std::string& name : graph.outputs) {
      const Atom* value = scope.Find(name);
      if (value == nullptr || value->IsNone()) Fail("nothing computes the output \"", name, "\"");
      results.push_back(import_.narrow.Opened(*value));
    }
    return results;
  }

  Atoms EmitInner(const Graph& graph, const Atoms& inputs, Scope scope) {
    CountInner(graph.nodes.size(), scope);
    if (inputs.size() != graph.inputs.size())
      Fail("its graph takes ", graph.inputs.size(), " inputs, but is given ", inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      // A loop's number and condition may be declared as either.
      const bool widens = graph.vector_inputs.contains(graph.inputs[i]) &&
                          inputs[i].type().IsTensor() && inputs[i].type().rank == 0;
      scope.Define(graph.inputs[i], widens ? Reshape(builder_, inputs[i], {1}) : inputs[i]);
    }
    const Location location = builder_.location();
    if (!EmitGraph(graph, scope)) throw InnerProblem();
    builder_.set_location(location);
    return Outputs(graph, scope);
  }

  Atom EmitCall(const Node& node, const LocalFunction& function, Atoms inputs, const Scope& scope) {
    for (const auto& [name, attribute] : node.attributes) {
      if (!function.attribute_names.contains(name)) Fail("the function has no attribute ", name);
    }
    Attributes arguments = node.attributes;
    arguments.insert(function.defaults.begin(), function.defaults.end());
    inputs.resize(std::max(inputs.size(), function.body.inputs.size()));
    return Atom::Tuple(EmitInner(function.body, inputs,
                                 {nullptr, scope.depth + 1, function.opset, &arguments,
                                  node.name + "/", scope.precedes_product}));
  }

  // The path is chosen when the call starts, so `condition` must be safe to compute then.
  bool TryAssuming(const Expr& condition) const {
    const auto is_given = [&](const Expr& symbol) { return input_sizes_.contains(symbol); };
    const bool is_taken = path_.assumptions != nullptr && DataChecks(condition).empty() &&
                          std::ranges::all_of(FreeVariables(condition), is_given);
    if (is_taken && std::ranges::count(*path_.assumptions, condition) == 0)
      path_.assumptions->push_back(condition);
    return is_taken;
  }

  // Runs a converter on inputs that it takes, and notes whether its results are strings.
  Atom Converted(const Converter& converter, NodeView& view, const Atoms& inputs) {
    Outlines& outlines = import_.outlines;
    const auto is_text = [&](const Atom& input) { return outlines.IsText(input); };
    const bool has_text = std::ranges::any_of(inputs, is_text);
    if (has_text && converter.takes == Takes::kNumbers) Fail("strings are not supported");
    for (const Atom& input : converter.takes < Takes::kSequence ? inputs : Atoms()) {
      if (!input.IsNone() && !input.type().dimensions)
        Fail("expected a tensor, but got a sequence or an optional");
    }
    const Atom result = converter.convert(view);
    if (!has_text || converter.takes != Takes::kMovedText) return result;
    VisitLeaves(result, [&](const Atom& moved) {
      Outline outline = outlines.Of(moved);
      if (outline.dtype != DType::kInt64) Fail("strings cannot be indices or sizes");
      outline.is_text = true;
      outlines.Set(moved, outline);
    });
    return result;
  }

  Atom EmitOperator(const Node& node, const Converter& converter, const Atoms& inputs,
                    const Scope& scope) {
    const auto import = [&](const Graph& graph, const Atoms& given) {
      return EmitInner(graph, given, scope.Inner());
    };
    // Only products gain enough from simple sizes to be worth a second path.
    const auto assume = [&](const Expr& condition) {
      return scope.precedes_product && TryAssuming(condition);
    };
    NodeView view(node, scope.opset, inputs, import_, import, assume);
    const Atom result = Converted(converter, view, inputs);
    for (const std::string& unread : view.Unread()) {
      problems_.Add(
          "node", node.name,
          absl::StrCat(node.type, ": ", unread, " is not supported in opset ", scope.opset));
    }
    return result;
  }

  // A vector of sizes is described by its values.
  std::vector<SourceNode::Operand> Operands(const std::vector<std::string>& names,
                                            const Scope& scope) {
    std::vector<SourceNode::Operand> operands;
    for (const std::string& name : names) {
      const Atom* value = name.empty() ? nullptr : scope.Find(name);
      if (value == nullptr) continue;
      const Type& type = value->type();
      const bool is_vector = type.dimensions && type.rank == 1 && type.dtype == DType::kInt64;
      const std::optional<Exprs> sizes = is_vector ? import_.tracker.Values(*value) : std::nullopt;
      operands.push_back({name, sizes && sizes->size() <= kMaxRank ? Type::Shape(*sizes) : type});
    }
    return operands;
  }

  // Returns false if an earlier problem is the likely reason that it cannot be.
  bool EmitNode(const Node& node, Scope& scope) {
    const auto function = model_.functions.find(node.type);
    const Converter* converter = FindConverter(node.type);
    RequireSupported(node);
    Atoms inputs;
    for (const std::string& name : node.inputs) {
      const Atom* value = name.empty() ? nullptr : scope.Find(name);
      if (value == nullptr && !name.empty()) {
        if (!problems_.empty()) return false;
        Fail("no input, initializer or node gives the value \"", name,
             "\", or it depends on itself");
      }
      inputs.push_back(value != nullptr ? import_.narrow.Opened(*value) : Atom());
    }
    const auto described = std::make_shared<SourceNode>(SourceNode{Operands(node.inputs, scope)});
    for (const auto& [name, attribute] : node.attributes)
      described->AddAttribute(
          name, attribute.graph != nullptr ? Atom::String("a graph") : attribute.value);
    builder_.set_location({.node = node.name, .operation = node.type, .operands = described});
    try {
      const Atom result = function != model_.functions.end()
                              ? EmitCall(node, function->second, inputs, scope)
                              : EmitOperator(node, *converter, inputs, scope);
      DefineOutputs(node, inputs, result, scope);
      described->outputs = Operands(node.outputs, scope);
    } catch (const CompileError& error) {
      Fail(node.type, ": ", error.what());
    } catch (const InnerProblem&) {
      return false;
    }
    return true;
  }

  // Apart from those that convert them, the operators that take narrow types only move elements.
  const NarrowType* NarrowTypeOf(const Node& node, const Atoms& inputs, const Atom& result) const {
    if (const NarrowType* own = import_.narrow.TypeOf(result); own != nullptr || inputs.empty())
      return own;
    const NarrowType* given = import_.narrow.TypeOf(inputs[0]);
    const bool converts =
        node.type.starts_with("Cast") || node.type.find("uantize") != std::string::npos;
    return given != nullptr && !converts && result.type().dtype == given->dtype ? given : nullptr;
  }

  Atom Simplified(const Atom& result, const Atoms& inputs) {
    const bool is_plain = !import_.outlines.IsText(result) && !import_.outlines.HasKeys(result);
    return is_plain ? import_.tracker.Shortcut(sizes_.Simplified(result, inputs)) : result;
  }

  void DefineOutputs(const Node& node, const Atoms& inputs, const Atom& result, Scope& scope) {
    const Atoms results = result.Is(Atom::Kind::kTuple) ? result.fields() : Atoms{result};
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i].empty()) continue;
      if (i >= results.size()) Fail("output ", i, " is not supported");
      const Atom value = Simplified(results[i], inputs);
      scope.Define(node.outputs[i], value);
      import_.narrow.SetType(value, NarrowTypeOf(node, inputs, results[i]));
      // A name must not keep a weight alive once it is folded or packed.
      const bool is_weight = value.IsConstant() && value.tensor().element_count() > kMaxRank;
      builder_.Name(scope.prefix + node.outputs[i], is_weight ? Atom() : value);
    }
  }

  const Model& model_;
  const Path& path_;
  ExprSet input_sizes_;
  Builder& builder_;
  Problems& problems_;
  Import import_;
  SizeNamer sizes_;
  int64_t inner_nodes_ = 0;
  std::set<const Graph*> searched_;
};

}  // namespace

Emitted EmitModel(const Model& model, const Path& path, Builder& builder, Problems& problems) {
  return Emitter(model, path, builder, problems).EmitMain();
}

}  // namespace limber::compiler::onnx
