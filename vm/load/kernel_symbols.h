// The external symbols that kernel code may use, as vm/format/kernel_abi.h lists them.
#ifndef LIMBER_VM_LOAD_KERNEL_SYMBOLS_H_
#define LIMBER_VM_LOAD_KERNEL_SYMBOLS_H_

#include <vector>

namespace limber::vm {

struct KernelSymbol {
  const char* name;
  void* address;
};

std::vector<KernelSymbol> KernelSymbols();

}  // namespace limber::vm

#endif  // LIMBER_VM_LOAD_KERNEL_SYMBOLS_H_
