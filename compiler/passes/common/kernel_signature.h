// Gathers the parameters of a kernel that is made from operators, as its body comes to need them.

#ifndef LIMBER_COMPILER_PASSES_COMMON_KERNEL_SIGNATURE_H_
#define LIMBER_COMPILER_PASSES_COMMON_KERNEL_SIGNATURE_H_

#include <string>
#include <vector>

#include "compiler/ir/graph/traverse.h"
#include "compiler/passes/common/kernel_from_operators.h"

namespace limber::compiler {

class KernelSignature {
 public:
  // For the kernel that computes the last of `bindings`.
  explicit KernelSignature(const std::vector<Binding>& bindings);

  const Buffer& result() const { return result_; }
  // An element of a tensor from outside the kernel.
  Expr Read(const Atom& tensor, const Exprs& index);
  // `expr` in the kernel's own symbols, since a variable is defined in one place only.
  Expr Inside(const Expr& expr) const { return Substitute(expr, copies_); }

  // Call it once, with a body that is in the kernel's symbols.
  KernelCall Finish(Body body);

 private:
  void CopySymbols(const Type& type);
  Buffer BufferFor(const Atom& tensor, std::string name) const;

  KernelCall call_;
  Buffer result_;
  AtomMap<Buffer> inputs_;
  Exprs symbols_;
  ExprMap<Expr> copies_;
};

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_PASSES_COMMON_KERNEL_SIGNATURE_H_
