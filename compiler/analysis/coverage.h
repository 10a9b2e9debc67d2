// Proves which elements of a buffer a kernel writes, and that it reads none before writing it.

#ifndef LIMBER_COMPILER_ANALYSIS_COVERAGE_H_
#define LIMBER_COMPILER_ANALYSIS_COVERAGE_H_

#include <cstdint>
#include <span>

#include "compiler/ir/loop/nodes.h"

namespace limber::compiler {

// Each level proves more than the one before.
enum class Coverage : uint8_t {
  kUnknown,
  kReadsOwnWrites,  // Every element that is read has been written.
  kFills,           // Also, every element has been written by the end.
};

// What `body` does to `buffer`, if it runs without an error.
Coverage FindCoverage(std::span<const Stmt> body, const Buffer& buffer);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_ANALYSIS_COVERAGE_H_
