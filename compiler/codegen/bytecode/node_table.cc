// Sizes are written in the debugger's language of expressions, which the runtime evaluates.

#include "compiler/codegen/bytecode/node_table.h"

#include "compiler/ir/arith/traverse.h"
#include "compiler/ir/graph/describe.h"
#include "compiler/ir/graph/source_node.h"

namespace limber::compiler {
namespace {

// An ONNX label may itself look like a formula, as "past_length + 1" and "True" do.
Expr WithNamesQuoted(const Expr& size) {
  return Rewrite(size, [](const Expr& node) {
    return node.Is(ExprKind::kVariable) ? Variable('"' + node->text + '"', node->dtype) : node;
  });
}

std::vector<vm::Node::Operand> DescribeOperands(const std::vector<SourceNode::Operand>& operands) {
  std::vector<vm::Node::Operand> described;
  for (const auto& [name, type] : operands)
    described.push_back({name, DescribeType(MapDimensions(type, WithNamesQuoted))});
  return described;
}

}  // namespace

int NodeTable::IndexOf(const Location& location) {
  const std::shared_ptr<const SourceNode>& node = location.operands;
  if (node == nullptr) return vm::kNoNode;
  const auto [entry, is_new] = indices_.try_emplace(node, nodes_.size());
  if (is_new) {
    nodes_.push_back({DescribeOperands(node->inputs), DescribeOperands(node->outputs),
                      node->attributes, lines_.contains(node) ? lines_.at(node) : 0,
                      node->callers});
  }
  return entry->second;
}

}  // namespace limber::compiler
