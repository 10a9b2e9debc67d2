// A whole program as script text.

#ifndef LIMBER_COMPILER_IR_GRAPH_PRINTER_H_
#define LIMBER_COMPILER_IR_GRAPH_PRINTER_H_

#include <cstdint>
#include <string>

#include "compiler/ir/graph/nodes.h"

namespace limber::compiler {

// Whether the table of large constants holds their elements. Without them the text is for people:
// it is short, and does not parse back.
enum class ConstantData : uint8_t { kIncluded, kOmitted };

// Unless a kernel is scheduled, the text parses back to a program that prints the same.
std::string Print(const Program& program, ConstantData data = ConstantData::kIncluded);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_IR_GRAPH_PRINTER_H_
