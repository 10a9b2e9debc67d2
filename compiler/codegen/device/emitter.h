// Emits the body of one launch as C, with a line for each node.
//
// A thread that fails reports it and stops. Where its group waits at barriers it may not return, so
// it skips everything but those.

#ifndef LIMBER_COMPILER_CODEGEN_DEVICE_EMITTER_H_
#define LIMBER_COMPILER_CODEGEN_DEVICE_EMITTER_H_

#include <map>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/ir/arith/analyzer.h"
#include "compiler/ir/loop/checks.h"
#include "compiler/ir/loop/nodes.h"

namespace limber::compiler {

class SourceEmitter {
 public:
  SourceEmitter(const Launch& launch, CheckTable& checks);

  // The whole function. `name` must be an identifier.
  std::string Function(const std::string& name) const;
  // The buffers and variables from outside the launch that it uses, which are its parameters.
  const std::vector<KernelParameter>& captured() const { return captured_; }

 private:
  // Statements, in c_statements.cc.
  void Emit(const Body& body);
  void Emit(const Stmt& stmt);
  void EmitSkippably(const Stmt& stmt);
  void EmitStore(const Store& store);
  void EmitLoop(const Expr& variable, const std::string& begin, const std::string& end,
                absl::FunctionRef<void()> inside);
  void FailIf(const std::string& condition, int64_t check, const std::string& first,
              const std::string& second);
  // `head`, and then `inside` in braces. What that computes is forgotten afterwards.
  void Block(const std::string& head, absl::FunctionRef<void()> inside);
  void Line(const std::string& text);
  std::string NewName(const std::string& hint);
  // Names a value, and returns the name.
  std::string Define(DType dtype, const std::string& value, const std::string& hint = "");

  // Expressions, in c_expressions.cc. Each gives a name or a literal.
  std::string Emit(const Expr& expr);
  std::string Compute(const Expr& expr);
  std::string EmitOperation(const Expr& expr);
  std::string EmitIfThenElse(const Expr& expr);
  std::string EmitReduce(const Expr& expr);
  std::string Element(const Expr& access);  // An lvalue.
  bool IsSize(const Expr& expr) const;
  bool IsNatural(const Expr& expr) const;
  bool AddWithinIndex(const Expr& part);

  const Launch& launch_;
  const bool has_barrier_;
  CheckTable& checks_;
  Analyzer analyzer_;
  Location location_;
  std::string text_;
  int depth_ = 1;
  int names_ = 0;
  std::vector<KernelParameter> captured_;
  std::map<Buffer, std::string> buffers_;
  ExprMap<std::string> variables_;
  // The nodes computed so far in this statement, in order, so that a block can forget its own.
  ExprMap<std::string> computed_;
  Exprs computed_order_;
  ExprSet within_index_;          // Sums and products that are known not to wrap.
  bool may_have_failed_ = false;  // Some earlier statement sets `failed`.
  std::string skip_label_;        // Where a failure goes. If it is empty, a failure returns.
};

// `text` with all but letters and digits replaced.
std::string AsIdentifier(const std::string& text);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_CODEGEN_DEVICE_EMITTER_H_
