// Empty statements of assembly, which stop LLVM from rewriting an inner loop for the worse.

#ifndef LIMBER_VM_LOAD_LLVM_PINNING_H_
#define LIMBER_VM_LOAD_LLVM_PINNING_H_

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "vm/base/target.h"

namespace limber::vm {

// `vector`, in a register. LLVM cannot see where it came from, and moves no load past it.
llvm::Value* Pinned(llvm::IRBuilder<>& builder, llvm::Value* vector, const Target& target);

// If the target can multiply by one lane, keeps each number that is loaded for several products in
// one. LLVM would rather broadcast it, which takes a turn of the multipliers.
void PinFactorsToLanes(llvm::Module& module, const Target& target);

}  // namespace limber::vm

#endif  // LIMBER_VM_LOAD_LLVM_PINNING_H_
