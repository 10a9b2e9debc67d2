// LLVM's errors, as Limber's.
#ifndef LIMBER_VM_LOAD_LLVM_FAILURE_H_
#define LIMBER_VM_LOAD_LLVM_FAILURE_H_

#include <string>
#include <utility>

#include "llvm/Support/Error.h"
#include "vm/base/errors.h"

namespace limber::vm {

inline absl::Status Failure(const char* action, llvm::Error error) {
  const std::string cause = llvm::toStringWithoutConsuming(error);
  bool is_memory = false;
  llvm::handleAllErrors(
      std::move(error),
      [&](const llvm::ECError& system) {
        is_memory = system.convertToErrorCode() == std::errc::not_enough_memory;
      },
      [](const llvm::ErrorInfoBase&) {});
  return is_memory ? Exhausted("cannot %s: out of memory", action)
                   : Invalid("cannot %s: %s", action, cause);
}

}  // namespace limber::vm

#endif  // LIMBER_VM_LOAD_LLVM_FAILURE_H_
