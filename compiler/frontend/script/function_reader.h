// Reads a Relax function, global or local, into graph IR.

#ifndef LIMBER_COMPILER_FRONTEND_SCRIPT_FUNCTION_READER_H_
#define LIMBER_COMPILER_FRONTEND_SCRIPT_FUNCTION_READER_H_

#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "compiler/frontend/common/dimensions.h"
#include "compiler/frontend/script/python/syntax.h"
#include "compiler/frontend/script/retype.h"
#include "compiler/frontend/script/terms/evaluator.h"
#include "compiler/frontend/script/weights.h"
#include "compiler/ir/graph/builder.h"

namespace limber::compiler::script {

// The signature is read on construction and the body later, so that functions can call one another
// in any order. The arguments must outlive the reader.
class FunctionReader {
 public:
  FunctionReader(const Statement& definition, const Evaluator& outer, Builder& builder);
  FunctionReader(const FunctionReader&) = delete;
  FunctionReader& operator=(const FunctionReader&) = delete;

  // Until the body is read, it has only its parameters, and only a declared result type.
  const Function& function() const { return function_; }
  // For a function that is called before its body is read: its result stays as declared, or R.Any.
  void FixResultType() { result_type_is_fixed_ = true; }
  Function ReadBody();

  // For a global function, before `function()` is used: fixes its symbols, and turns its weights
  // into the constants that it returns. `weights` may be null.
  Atoms Specialize(DimensionRanges& ranges, Weights* weights);

 private:
  void ReadDecorator();
  void DeclareAhead(const std::set<std::string>& mentioned);
  void ReadSignature();
  Type ReadType(const Node& annotation);
  void CheckSignature();
  void DefineParameters();
  void VisitAttributes(absl::FunctionRef<void(const std::string&, const Term&)> visit);
  void ReadAttributes();
  int ReadInputCount(const Term& value) const;
  void ReadAttribute(const std::string& key, const Term& value);
  void ReadBound(const std::string& name, int64_t bound, bool is_upper);
  void CheckEffects(const Binding& binding) const;

  void ReadStatements(std::span<const Statement> statements);
  void ReadStatement(const Statement& statement);
  void NoteNames(const Statement& statement);
  void ReadExpressionStatement(const Node& expression);
  void ReadOutputs(const Node& call);
  void ReadAssignment(const Statement& statement);
  void Assign(const std::string& name, const Term& term);
  Atom ToValue(const Term& term);
  Atom Annotate(const Statement& assignment, const Atom& value, const std::string& name);
  Atom Conform(const Atom& value, const Type& type, const std::string& name, const char* what);
  void ReadReturn(const Statement& statement);
  void ReadDataflow(const Statement& statement);
  void ReadFused(const Statement& statement);
  Atom ReadIf(const Statement& statement, const std::string& name);
  Block ReadBranch(std::span<const Statement> statements, const std::string& name);
  void ReadLocalFunction(const Statement& definition);

  const Statement& definition_;
  Builder& builder_;
  Evaluator evaluator_;
  Function function_;
  Atoms weights_;  // What the parameters after those of `function_` stand for.
  const DimensionRanges* ranges_ = nullptr;
  std::vector<std::pair<Expr, Expr>> ranged_symbols_;  // Each with itself or its fixed value.
  Retyping retyping_;
  bool result_type_is_fixed_ = false;
  bool is_forced_pure_ = false;
  bool in_dataflow_ = false;
  bool is_lowered_ = false;
  bool in_branch_ = false;
  std::optional<std::set<std::string>> outputs_;  // Of the open dataflow block, once named.
  std::optional<Atom> result_;
  Location return_location_;
};

}  // namespace limber::compiler::script

#endif  // LIMBER_COMPILER_FRONTEND_SCRIPT_FUNCTION_READER_H_
