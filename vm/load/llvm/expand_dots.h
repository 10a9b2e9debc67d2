// Replaces the calls of vm/format/dot_products.h with what a target can run.

#ifndef LIMBER_VM_LOAD_LLVM_EXPAND_DOTS_H_
#define LIMBER_VM_LOAD_LLVM_EXPAND_DOTS_H_

#include "llvm/IR/Module.h"
#include "vm/base/target.h"

namespace limber::vm {

void ExpandDotProducts(llvm::Module& module, const Target& target);

}  // namespace limber::vm

#endif  // LIMBER_VM_LOAD_LLVM_EXPAND_DOTS_H_
