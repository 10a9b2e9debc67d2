// Numbers the ways in which a module's kernels can fail. A kernel reports only a number and two
// values; the code generator and the interpreter both take the numbers and the wording from here.

#ifndef LIMBER_COMPILER_IR_LOOP_CHECKS_H_
#define LIMBER_COMPILER_IR_LOOP_CHECKS_H_

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "compiler/ir/loop/nodes.h"

namespace limber::compiler {

class CheckTable {
 public:
  struct Entry {
    std::string message;  // As for Assert.
    Location location;    // If unknown, the place of the call stands.
  };

  int64_t Add(const std::string& message, const Location& location);

  // For a node that can fail. A checked index reports the index and the extent; integer division
  // and size arithmetic report their two operands.
  int64_t Add(const Expr& failing, const Location& location);

  const std::vector<Entry>& entries() const { return entries_; }

 private:
  std::vector<Entry> entries_;
  std::map<std::tuple<std::string, int, int, std::string, const SourceNode*>, int64_t> numbers_;
};

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_IR_LOOP_CHECKS_H_
