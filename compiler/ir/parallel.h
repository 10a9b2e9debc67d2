// Shares a compilation's independent pieces of work among threads.

#ifndef LIMBER_COMPILER_IR_PARALLEL_H_
#define LIMBER_COMPILER_IR_PARALLEL_H_

#include <cstddef>

#include "absl/functional/function_ref.h"

namespace limber::compiler {

// Calls `work` with each number below `count`, and waits. An interrupt of the calling thread
// reaches every piece. If any pieces throw, this throws what one of them did.
void InParallel(size_t count, absl::FunctionRef<void(size_t)> work);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_IR_PARALLEL_H_
