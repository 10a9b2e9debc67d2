// Gathers the source's operators that a module's instructions and checks belong to.

#ifndef LIMBER_COMPILER_CODEGEN_BYTECODE_NODE_TABLE_H_
#define LIMBER_COMPILER_CODEGEN_BYTECODE_NODE_TABLE_H_

#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "compiler/ir/graph/printer.h"
#include "vm/format/executable.h"

namespace limber::compiler {

class NodeTable {
 public:
  explicit NodeTable(Listing::Lines lines) : lines_(std::move(lines)) {}

  // vm::kNoNode if no operator is there.
  int IndexOf(const Location& location);
  std::vector<vm::Node> Finish() { return std::move(nodes_); }

 private:
  const Listing::Lines lines_;
  std::map<std::shared_ptr<const SourceNode>, int> indices_;
  std::vector<vm::Node> nodes_;
};

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_CODEGEN_BYTECODE_NODE_TABLE_H_
