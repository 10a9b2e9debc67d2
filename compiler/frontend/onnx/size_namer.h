// Keeps the sizes of a graph's values simple, by casting a value to symbols of its own. That
// forgets how those sizes were computed, so less can be proved, but proofs stay quick.

#ifndef LIMBER_COMPILER_FRONTEND_ONNX_SIZE_NAMER_H_
#define LIMBER_COMPILER_FRONTEND_ONNX_SIZE_NAMER_H_

#include "compiler/frontend/onnx/path.h"
#include "compiler/ir/graph/builder.h"

namespace limber::compiler::onnx {

class SizeNamer {
 public:
  SizeNamer(Builder& builder, const Path& path) : builder_(builder), path_(path) {}

  // A node's result, or its cast. `inputs` are the node's.
  Atom Simplified(const Atom& result, const Atoms& inputs);

 private:
  bool IsSimple(const Expr& size) const;
  ExprSet Sources(const Expr& size) const;
  Expr Simplified(const Expr& size, const Atoms& inputs);

  Builder& builder_;
  const Path& path_;
  ExprMap<Expr> symbols_;
  ExprMap<ExprSet> sources_;  // For each of those symbols.
};

}  // namespace limber::compiler::onnx

#endif  // LIMBER_COMPILER_FRONTEND_ONNX_SIZE_NAMER_H_
