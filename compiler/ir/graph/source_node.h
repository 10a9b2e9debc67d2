// What the source gave an operator, and got from it. A location carries this through every pass, so
// that errors and debuggers can speak of the user's own operands.

#ifndef LIMBER_COMPILER_IR_GRAPH_SOURCE_NODE_H_
#define LIMBER_COMPILER_IR_GRAPH_SOURCE_NODE_H_

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/ir/graph/operator.h"
#include "limber/source_location.h"

namespace limber::compiler {

// It holds types and no atoms, so it keeps no weight alive.
struct SourceNode {
  struct Operand {
    std::string name;
    Type type;
  };

  // The inputs and attributes of a call of `op`. `names` has those that the source gave variables.
  static SourceNode OfCall(const Operator& op, const Atoms& arguments,
                           const std::unordered_map<Atom, std::string, AtomHash>& names);
  // Leaves out the end of a long list, and the elements of a large tensor.
  void AddAttribute(const std::string& name, const Atom& value);

  std::vector<Operand> inputs;
  std::vector<Operand> outputs = {};
  std::map<std::string, std::string> attributes = {};
  std::vector<SourceLocation> callers = {};  // The lines of Python that led to it, outermost first.
};

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_IR_GRAPH_SOURCE_NODE_H_
