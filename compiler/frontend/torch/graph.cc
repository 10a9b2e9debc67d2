// JSON to plain data. A term that is no literal or list is an object with one key, for its kind.

#include "compiler/frontend/torch/graph.h"

#include <bit>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "limber/value.h"

namespace limber::compiler::torch {
namespace {

using nlohmann::json;

template <typename Item>
std::vector<Item> ReadEach(const json& list, Item (*read)(const json&)) {
  std::vector<Item> items;
  for (const json& item : list) items.push_back(read(item));
  return items;
}

Graph ReadGraph(const json& graph);

Term ReadTerm(const json& term) {
  using Kind = Term::Kind;
  if (term.is_null()) return {};
  if (term.is_boolean()) return {.literal = Atom::Bool(term)};
  if (term.is_number()) return {.literal = Atom::Scalar(term.get<int64_t>())};
  if (term.is_string()) return {.literal = Atom::String(term)};
  if (term.is_array()) return {.kind = Kind::kList, .items = ReadEach(term, ReadTerm)};
  const std::string& key = term.begin().key();
  const json& content = term.front();
  if (key == "float")
    return {.literal = Atom::Float(std::bit_cast<double>(content.get<int64_t>()))};
  if (key == "value") return {.kind = Kind::kValue, .name = content};
  if (key == "symbol") return {.kind = Kind::kSymbol, .name = content};
  if (key == "graph")
    return {.kind = Kind::kGraph, .graph = std::make_shared<Graph>(ReadGraph(content))};
  return {.kind = Kind::kFormula, .name = key, .items = ReadEach(content, ReadTerm)};
}

Declaration ReadDeclaration(const json& value) {
  if (value.is_null()) return {.is_used = false};
  const std::string dtype = value.at("dtype");
  const std::optional<DType> known = ParseDType(dtype);
  if (!known)
    Fail(value.at("name").get<std::string>(), " is a ", dtype, " tensor, which is not supported");
  return {.name = value.at("name"),
          .dtype = *known,
          .sizes = ReadEach(value.at("sizes"), ReadTerm),
          .is_scalar = value.value("is_scalar", false),
          .is_complex = value.value("is_complex", false),
          .is_used = value.value("is_used", true)};
}

Argument ReadArgument(const json& argument) {
  return {argument.at(0), ReadTerm(argument.at(1)), argument.at(2)};
}

SourceLocation ReadFrame(const json& frame) { return {frame.at(0), frame.at(1)}; }

Node ReadNode(const json& given) {
  Node node = {.operation = given.at("operation"),
               .arguments = ReadEach(given.at("arguments"), ReadArgument),
               .problem = given.value("problem", ""),
               .callers = ReadEach(given.at("stack"), ReadFrame)};
  try {
    node.results = ReadEach(given.at("results"), ReadDeclaration);
  } catch (const CompileError& error) {
    node.problem = error.what();
  }
  node.location = {.node = given.at("name"),
                   .operation = node.operation.substr(0, node.operation.rfind('.')),
                   .layer = given.at("layer")};
  if (!node.callers.empty()) {
    node.location.file = node.callers.back().source;
    node.location.line = node.callers.back().line;
    node.callers.pop_back();
  }
  return node;
}

Graph ReadGraph(const json& graph) {
  return {ReadEach(graph.at("inputs"), ReadDeclaration), ReadEach(graph.at("nodes"), ReadNode),
          ReadEach(graph.at("outputs"), ReadTerm)};
}

Model::Range ReadRange(const json& range) {
  const auto bound = [&](int which) {
    return range.at(which).is_null() ? std::nullopt : std::optional<int64_t>(range.at(which));
  };
  return {ReadTerm(range.at(0)), bound(1), bound(2)};
}

std::vector<int64_t> FixedShape(const Declaration& weight) {
  std::vector<int64_t> shape;
  for (const Term& size : weight.sizes) shape.push_back(size.literal.integer());
  return shape;
}

}  // namespace

Model ReadModel(std::string_view text, const std::vector<Weight>& weights,
                const std::vector<Weight>& replacements) {
  const json root = json::parse(text);
  Model model = {.graph = ReadGraph(root.at("graph")),
                 .ranges = ReadEach(root.at("ranges"), ReadRange),
                 .guards = ReadEach(root.at("guards"), ReadTerm),
                 .result_names = root.at("result_names")};
  std::map<std::string, Value> given;
  std::map<std::string, Value> replaced;
  for (const auto& [name, tensor] : weights) given.emplace(name, tensor);
  for (const auto& [name, tensor] : replacements) replaced.emplace(name, tensor);
  for (const json& weight : root.at("weights")) {
    const Declaration declared = ReadDeclaration(weight);
    const std::string& name = declared.name;
    Value tensor = given.at(name).View(declared.dtype, FixedShape(declared), 0);
    if (tensor.byte_size() != given.at(name).byte_size()) Fail("the weight ", name, " is damaged");
    if (const auto other = replaced.extract(name)) {
      const std::string wanted = Describe(std::exchange(tensor, other.mapped()));
      if (Describe(tensor) != wanted)
        Fail("the weight ", name, " is a ", Describe(tensor), ", but must be a ", wanted);
    }
    model.weights.push_back({declared, Atom::Constant(tensor, name), weight.at("is_state")});
  }
  if (!replaced.empty()) Fail("the model has no weight ", replaced.begin()->first);
  return model;
}

}  // namespace limber::compiler::torch
