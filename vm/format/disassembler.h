// Verified executables as text for people.
#ifndef LIMBER_VM_FORMAT_DISASSEMBLER_H_
#define LIMBER_VM_FORMAT_DISASSEMBLER_H_

#include <string>

#include "vm/format/executable.h"

namespace limber::vm {

// "%4 = builtin vm.builtin.shape_of(%0)".
std::string Disassemble(const Executable& executable, const Instruction& instruction);

// Every function, with its heap slots and source locations.
std::string Disassemble(const Executable& executable);

// The target, the public signatures, and the size of each part.
std::string Summarize(const Executable& executable);

}  // namespace limber::vm

#endif  // LIMBER_VM_FORMAT_DISASSEMBLER_H_
