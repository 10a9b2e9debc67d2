// Evaluates a script's expressions. Each function has an evaluator of its own, which sees the names
// of the one around it. What each `R.` and `T.` name means is in vocabulary.h.

#ifndef LIMBER_COMPILER_FRONTEND_SCRIPT_TERMS_EVALUATOR_H_
#define LIMBER_COMPILER_FRONTEND_SCRIPT_TERMS_EVALUATOR_H_

#include <functional>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "compiler/frontend/script/python/syntax.h"
#include "compiler/frontend/script/terms/term.h"
#include "compiler/ir/graph/builder.h"

namespace limber::compiler::script {

// One of the module's functions or prim functions.
struct Member {
  Atom global;
  Atoms weights = {};  // The constants that have replaced its last parameters.
};
using Members = std::map<std::string, Member>;

class Evaluator {
 public:
  using Scope = std::map<std::string, Term>;

  explicit Evaluator(const Members* members) : members_(members) {}
  explicit Evaluator(const Evaluator* outer) : members_(outer->members_), outer_(outer) {}

  // If `node` itself emits a binding, the variable is named after `name`.
  Term Evaluate(const Node& node, const std::string& name = "");
  Arguments EvaluateArguments(const Node& call);
  // The path that `node` is or calls, or "" if it is anything else. Nothing is evaluated.
  std::string PathOf(const Node& node) const;

  void OpenScope() { scopes_.emplace_back(); }
  // Using one of the scope's names afterwards is an error that gives `why_ended`.
  Scope CloseScope(const char* why_ended);
  const Scope& innermost_scope() const { return scopes_.back(); }
  // Whether the function has `name`, but not in its innermost scope.
  bool DefinesInOuterScope(const std::string& name) const;
  // A name that the script has defined, or null.
  const Term* Find(const std::string& name) const;
  void Define(const std::string& name, Term term);
  // `n = T.int64()`, which makes a variable unless `name` is that variable already.
  void Declare(const std::string& name, const Declaration& declaration);
  // Makes the symbol `name` stand for a literal. It may still be declared.
  void Fix(const std::string& name, const Expr& value);
  void DeclareTypeParameters(const Statement& definition);
  // Calls `assign` on each name in `target` with its part of `term`. A tuple variable is indexed.
  void Unpack(const Node& target, const Term& term,
              absl::FunctionRef<void(const Node&, const Term&)> assign);

  // Only in a signature may a string stand for a dimension, and declare the names in it.
  void set_in_signature(bool in_signature) { in_signature_ = in_signature; }

  // A Python number becomes an int64, a float32 or a bool.
  Expr ToScalar(const Term& term);
  Expr ToIndex(const Term& term);  // An integer, as an int64.
  // A dimension or a scalar type's value. A name that a string declares is a size if `is_size`.
  Expr ToSymbolic(const Term& term, bool is_size = true);
  Exprs ToShape(const Term& term);
  Atom ToAtom(const Term& term);

  // From now on operators can be applied. `check` sees each binding that the script asks for.
  void EmitThrough(Builder* builder, std::function<void(const Binding&)> check);
  void set_location(Location location) { location_ = std::move(location); }
  Atom Emit(const std::string& operator_name, Atoms arguments, const std::string& name = "",
            const Builder::Keywords& keywords = {});

 private:
  Term EvaluateUnlocated(const Node& node, const std::string& name);
  Term EvaluateName(const std::string& name);
  Term EvaluateAttribute(const Node& node);
  Term EvaluateCall(const Node& node, const std::string& name);
  void DropWeights(const std::string& callee, Atoms& arguments) const;
  Term EvaluateSubscript(const Node& node, const std::string& name);
  Term EvaluateComparison(const Node& node, const std::string& name);
  Term EvaluateReduction(const std::string& path, const Node& generator);
  Terms EvaluateChildren(const Node& node);
  [[noreturn]] void FailUnknownName(const std::string& name) const;
  void DeclareNamesIn(const Node& node, bool is_size);

  const Members* members_;
  const Evaluator* outer_ = nullptr;
  std::vector<Scope> scopes_ = {Scope()};
  std::unordered_map<std::string, const char*> ended_;
  std::map<std::string, Expr> fixed_;
  int open_expressions_ = 0;
  std::vector<std::string> named_parts_;  // From `:=`, in the expression being evaluated.
  bool in_signature_ = false;
  Location location_;  // Of the innermost expression being evaluated.
  Builder* builder_ = nullptr;
  std::function<void(const Binding&)> check_;
};

}  // namespace limber::compiler::script

#endif  // LIMBER_COMPILER_FRONTEND_SCRIPT_TERMS_EVALUATOR_H_
