// Describes the operands of the source's operators, with the sizes that they have in a call.
#ifndef LIMBER_VM_RUN_NODES_H_
#define LIMBER_VM_RUN_NODES_H_

#include <cstdint>
#include <string>

#include "vm/format/executable.h"

namespace limber::vm {

// Compiled code writes a heap slot before reading it, so a debugger can fill a new frame's heap
// with this, and see which symbols have been bound.
inline constexpr int64_t kUnbound = static_cast<int64_t>(0xfff5'dead'5107'beef);

// "float32 (2, 3)", or "[2, -1]" for a shape. `heap` is that of a frame of `function`, or null. A
// size that it does not give stays a formula.
std::string DescribeOperand(const ValueType& type, const Function& function, const int64_t* heap);

// A line to end a failure's message with, which gives the node's inputs. Empty if it has none.
std::string DescribeInputs(const Node& node, const Function& function, const int64_t* heap);

}  // namespace limber::vm

#endif  // LIMBER_VM_RUN_NODES_H_
