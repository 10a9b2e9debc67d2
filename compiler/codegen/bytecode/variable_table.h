// Works out, while a function's bytecode is generated, when each name of its source can be shown.

#ifndef LIMBER_COMPILER_CODEGEN_BYTECODE_VARIABLE_TABLE_H_
#define LIMBER_COMPILER_CODEGEN_BYTECODE_VARIABLE_TABLE_H_

#include <deque>
#include <map>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "compiler/ir/graph/traverse.h"
#include "vm/format/executable.h"

namespace limber::compiler {

class VariableTable {
 public:
  VariableTable(vm::Function& output, const std::string& source_name)
      : output_(output), source_name_(source_name) {}

  // Call after generating each binding, whose instructions start at `first`.
  void Follow(const Binding& binding, int first);

  // Call after generating a block, whose instructions start at `begin`. The value of `tail`, if
  // there is one, goes straight to the caller.
  void AddBlock(const Block& block, int begin, const Binding* tail,
                absl::FunctionRef<vm::Operand(const Atom&)> place_of);

  // Fills in the function's variables.
  void Finish();

 private:
  // An allocation, which every view of it shares.
  struct Memory {
    int written = vm::kNever;  // The instruction that fills it.
    int reused = vm::kNever;
  };

  struct State {
    int ready = 0;
    Memory* memory = nullptr;
  };

  struct Entry {
    vm::Variable variable;
    State state;
    bool is_absorbed;
  };

  State StateOf(const Atom& value) const;
  Memory* Allocate(const Atom& storage, const Atom& offset, int first);
  int size() const { return static_cast<int>(output_.instructions.size()); }

  vm::Function& output_;
  const std::string& source_name_;
  AtomMap<State> states_;
  AtomMap<std::string> slot_expressions_;
  std::deque<Memory> memories_;
  AtomMap<std::map<std::string, Memory*>> occupants_;  // By storage, and then by offset.
  std::multimap<int, Entry> entries_;                  // By line.
};

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_CODEGEN_BYTECODE_VARIABLE_TABLE_H_
