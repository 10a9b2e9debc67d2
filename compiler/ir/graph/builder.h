// Builds the body of one function. Both readers and every pass go through it, so this is the one
// place where arguments are converted, types inferred, checks emitted and names made unique.

#ifndef LIMBER_COMPILER_IR_GRAPH_BUILDER_H_
#define LIMBER_COMPILER_IR_GRAPH_BUILDER_H_

#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/ir/arith/analyzer.h"
#include "compiler/ir/graph/nodes.h"
#include "compiler/ir/graph/operator.h"

namespace limber::compiler {

class Builder {
 public:
  using Keywords = std::vector<std::pair<std::string, Atom>>;

  // `program` is where type rules look up callees. It may grow meanwhile.
  explicit Builder(const Program& program) : program_(program) {}

  const Program& program() const { return program_; }

  // Given to the bindings and the errors that follow.
  const Location& location() const { return location_; }
  void set_location(Location location) { location_ = std::move(location); }

  // Opens a scope, in which `parameters` and the symbols that their types define are known, and
  // closes it around what `body` emits. `body` returns the result.
  Block BuildBlock(Atoms parameters, absl::FunctionRef<Atom()> body);

  // Applies an operator, and returns the new variable. Missing arguments take their defaults.
  // The argument for a kRest parameter is one tuple.
  Atom Call(std::string_view operator_name, Atoms arguments, const Keywords& keywords = {},
            const std::string& name = "");

  // Binds the result of one of two blocks. Its type is what both results share.
  Atom If(const Atom& condition, Block then_block, Block else_block, const std::string& name = "");

  // Checks `value` against `type` at run time, and defines the symbols that stand alone in it.
  Atom MatchCast(const Atom& value, Type type, const std::string& name = "");

  // `value` itself if it has a symbolic shape. If only its rank is known, its cast to fresh
  // symbols; asking again in the same scope gives the same cast. An integer scalar gets a
  // symbolic value in the same way.
  Atom WithSymbols(const Atom& value);

  // A field of a tuple, with no binding if the tuple's fields are known.
  Atom Field(const Atom& tuple, int index);

  // Makes sure of `condition`: nothing if it is proved, a compile error if it is refuted, and
  // otherwise a `check` binding. `message` is as for the loop IR's Assert.
  void Require(const Expr& condition, const std::string& message, const Expr& first = 0,
               const Expr& second = 0);
  // The same for a == b. The message is `what` (plain text), both expressions and both values.
  void RequireEqual(const Expr& a, const Expr& b, const std::string& what);

  // Appends a finished binding, with no inference. A check adds to what is known, and a
  // match_cast defines symbols.
  void Emit(Binding binding);

  // Notes that from here on the source calls `value` by `name`.
  void Name(std::string name, Atom value);

  // New nodes, with names that are distinct within the function.
  Atom NewVariable(const std::string& hint, Type type);
  Expr NewSymbol(const std::string& hint);
  std::string UniqueName(const std::string& hint);

  // Whether a symbol has a value here.
  bool IsDefined(const Expr& symbol) const;
  // What is known here: every check so far in the open scopes.
  const Analyzer& analyzer() const;
  // The binding of `variable`, if it is in an open scope. Valid until the next is emitted.
  const Binding* FindBinding(const Atom& variable) const;

 private:
  struct Scope {
    std::vector<Binding> bindings;
    std::vector<SourceName> names;
    std::unordered_map<Atom, size_t, AtomHash> positions;
    std::unordered_map<Atom, Atom, AtomHash> with_symbols;
    ExprSet symbols;
    // Many passes ask nothing, so checks wait here until the analyzer is wanted.
    mutable Exprs unassumed;
    mutable Analyzer analyzer;
  };

  Type Infer(const Operator& op, const Atoms& arguments);
  void DefineSymbols(const Type& type);

  const Program& program_;
  Location location_;
  std::string operator_name_;  // The outermost operator being inferred, for messages.
  std::vector<Scope> scopes_;
  std::unordered_map<std::string, int> name_counts_;
  std::unordered_map<Atom, std::string, AtomHash> source_names_;  // The latest of each variable.
};

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_IR_GRAPH_BUILDER_H_
