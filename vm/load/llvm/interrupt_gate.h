// Lets an InterruptScope cut LLVM's passes short.
#ifndef LIMBER_VM_LOAD_LLVM_INTERRUPT_GATE_H_
#define LIMBER_VM_LOAD_LLVM_INTERRUPT_GATE_H_

#include "limber/interrupt.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/OptBisect.h"

namespace limber::vm {

// LLVM cannot be unwound, but it asks a gate before each optional pass over each function. Once the
// thread is interrupted, this gate leaves the passes nothing to do. Their output is then useless,
// so call InterruptScope::Check after them. The gate must outlive every pass over `module`.
class InterruptGate final : public llvm::OptPassGate {
 public:
  explicit InterruptGate(llvm::Module& module) : module_(module) {
    module.getContext().setOptPassGate(*this);
  }

  bool isEnabled() const override { return true; }

  bool shouldRunPass(llvm::StringRef, llvm::StringRef) override {
    if (is_closed_) return false;
    if (InterruptScope::Check().ok()) return true;
    is_closed_ = true;
    // The back end's required passes ask no gate, but skip a function whose code lies elsewhere.
    for (llvm::Function& function : module_) {
      if (!function.isDeclaration())
        function.setLinkage(llvm::Function::AvailableExternallyLinkage);
    }
    return false;
  }

 private:
  llvm::Module& module_;
  bool is_closed_ = false;
};

}  // namespace limber::vm

#endif  // LIMBER_VM_LOAD_LLVM_INTERRUPT_GATE_H_
