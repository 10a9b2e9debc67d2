// How an InterruptScope ends a compilation. Making or visiting IR checks for it, so a pass needs
// no checks of its own.

#ifndef LIMBER_COMPILER_IR_INTERRUPT_H_
#define LIMBER_COMPILER_IR_INTERRUPT_H_

#include <utility>

#include "limber/interrupt.h"

namespace limber::compiler {

// It is no CompileError, so that only the entry points in pipeline.h catch it.
struct Interrupted {
  absl::Status reason;
};

inline void StopIfInterrupted() {
  if (absl::Status status = InterruptScope::Check(); !status.ok()) {
    throw Interrupted{std::move(status)};
  }
}

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_IR_INTERRUPT_H_
