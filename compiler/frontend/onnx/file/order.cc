// A topological sort that always takes the earliest node that is ready.

#include "compiler/frontend/onnx/file/order.h"

#include <set>
#include <string_view>
#include <unordered_map>
#include <utility>

namespace limber::compiler::onnx {
namespace {

// Those that `graph` takes from the graphs around it.
ValueNames NamesRead(const Graph& graph) {
  ValueNames names(graph.outputs.begin(), graph.outputs.end());
  for (const Node& node : graph.nodes) names.merge(NamesRead(node));
  for (const std::string& input : graph.inputs) names.erase(input);
  for (const Atom& weight : graph.weights) names.erase(weight.text());
  for (const Node& node : graph.nodes) {
    for (const std::string& output : node.outputs) names.erase(output);
  }
  return names;
}

}  // namespace

ValueNames NamesRead(const Node& node) {
  ValueNames names(node.inputs.begin(), node.inputs.end());
  for (const auto& [name, attribute] : node.attributes) {
    if (attribute.graph != nullptr) names.merge(NamesRead(*attribute.graph));
  }
  names.erase("");
  return names;
}

std::vector<Node> InOrderOfUse(std::vector<Node> nodes) {
  std::unordered_map<std::string_view, size_t> producers;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string& output : nodes[i].outputs) producers.emplace(output, i);
  }
  std::vector<std::vector<size_t>> readers(nodes.size());
  std::vector<int> awaited(nodes.size());
  std::set<size_t> ready;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string_view name : NamesRead(nodes[i])) {
      const auto producer = producers.find(name);
      if (producer == producers.end()) continue;
      readers[producer->second].push_back(i);
      ++awaited[i];
    }
    if (awaited[i] == 0) ready.insert(i);
  }
  std::vector<Node> ordered;
  while (!ready.empty()) {
    const size_t next = ready.extract(ready.begin()).value();
    ordered.push_back(std::move(nodes[next]));
    for (const size_t reader : readers[next]) {
      if (--awaited[reader] == 0) ready.insert(reader);
    }
  }
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (awaited[i] > 0) ordered.push_back(std::move(nodes[i]));
  }
  return ordered;
}

}  // namespace limber::compiler::onnx
