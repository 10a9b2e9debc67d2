// Matches the given weights with the parameters that stand for them. Faults are collected, so that
// one error names them all.

#ifndef LIMBER_COMPILER_FRONTEND_SCRIPT_WEIGHTS_H_
#define LIMBER_COMPILER_FRONTEND_SCRIPT_WEIGHTS_H_

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "compiler/frontend/script/python/syntax.h"
#include "compiler/ir/arith/traverse.h"
#include "compiler/ir/graph/nodes.h"
#include "limber/compile_options.h"

namespace limber::compiler::script {

class Weights {
 public:
  explicit Weights(const std::vector<Weight>& given);

  // Call this for every function first. One that only passes a tuple on then knows its fields by
  // the names that others give them.
  void NoteFieldNames(const Function& function, const Statements& body);
  // A constant, or a tuple of them, for each of `parameters`. `body` may name a tuple's fields. The
  // symbols whose values the weights' shapes give are added to `values`.
  Atoms Bind(const Atoms& parameters, const Statements& body, ExprMap<Expr>& values);
  // Fails if a weight was missing, of the wrong type, or never asked for.
  void Finish();

 private:
  struct Match {
    Atom constant;
    Type wanted;
  };

  Atom Find(const std::string& name) const;
  Atom Take(const Atom& constant, const std::string& name, const Type& wanted);
  Atom BindByName(const std::string& name, const Type& wanted);
  Atom BindTuple(const Atom& parameter, const Statements& body, bool is_alone);
  void CheckTypes(ExprMap<Expr>& values);
  void Report(const std::string& problem);

  Atoms constants_;                          // In the order given, each with its name.
  std::map<std::string, Atom> by_spelling_;  // By that name as a script spells it.
  // By a tuple parameter's name and length.
  std::map<std::pair<std::string, size_t>, std::vector<std::string>> field_names_;
  std::set<std::string> taken_;
  std::vector<Match> matches_;  // Of the function being bound.
  bool is_wanted_ = false;
  std::vector<std::string> problems_;
  std::set<std::string> reported_;
};

}  // namespace limber::compiler::script

#endif  // LIMBER_COMPILER_FRONTEND_SCRIPT_WEIGHTS_H_
