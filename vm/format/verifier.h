// Checks an executable's structure, so that translation and the interpreter need not.
#ifndef LIMBER_VM_FORMAT_VERIFIER_H_
#define LIMBER_VM_FORMAT_VERIFIER_H_

#include "absl/status/status.h"
#include "vm/format/executable.h"

namespace limber::vm {

// The most registers, and the most heap slots, in one function. Frame offsets then fit 32 bits.
inline constexpr int kMaxFrameEntries = 1 << 22;

// An error names the function and the instruction.
absl::Status Verify(const Executable& executable);

}  // namespace limber::vm

#endif  // LIMBER_VM_FORMAT_VERIFIER_H_
