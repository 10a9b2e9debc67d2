// A whole program as script text.

#ifndef LIMBER_COMPILER_IR_GRAPH_PRINTER_H_
#define LIMBER_COMPILER_IR_GRAPH_PRINTER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "compiler/ir/graph/nodes.h"

namespace limber::compiler {

// Whether the table of large constants holds their elements. Without them the text is for people:
// it is short, and does not parse back.
enum class ConstantData : uint8_t { kIncluded, kOmitted };

// Unless a kernel is scheduled, the text parses back to a program that prints the same.
std::string Print(const Program& program, ConstantData data = ConstantData::kIncluded);

// For a debugger to show in place of a model: the program without its constants' elements, and with
// each node's name beside its first line.
struct Listing {
  using Lines = std::map<std::shared_ptr<const SourceNode>, int>;

  std::string text;
  Lines lines;  // From 1.
};
Listing List(const Program& program);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_IR_GRAPH_PRINTER_H_
