// Puts a graph's nodes in an order in which they can be emitted. The standard asks for one, but
// tools that add nodes to a model often append them, and other engines accept that.

#ifndef LIMBER_COMPILER_FRONTEND_ONNX_FILE_ORDER_H_
#define LIMBER_COMPILER_FRONTEND_ONNX_FILE_ORDER_H_

#include <string_view>
#include <unordered_set>
#include <vector>

#include "compiler/frontend/onnx/file/graph.h"

namespace limber::compiler::onnx {

using ValueNames = std::unordered_set<std::string_view>;

// With those that its graphs read from outside.
ValueNames NamesRead(const Node& node);

// Each node comes after those whose results it reads, also from inside its graphs. Nodes that are
// in such an order keep it. Those that wait for a cycle come last.
std::vector<Node> InOrderOfUse(std::vector<Node> nodes);

}  // namespace limber::compiler::onnx

#endif  // LIMBER_COMPILER_FRONTEND_ONNX_FILE_ORDER_H_
