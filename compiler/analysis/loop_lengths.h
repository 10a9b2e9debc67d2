// Bounds how long a kernel's loops run, so that only those which may run long need poll.
//
// Work is counted in steps. A step is one node of an expression, which takes from a tenth of a
// nanosecond to a few hundred where it calls libm for each lane.

#ifndef LIMBER_COMPILER_ANALYSIS_LOOP_LENGTHS_H_
#define LIMBER_COMPILER_ANALYSIS_LOOP_LENGTHS_H_

#include <cstdint>

#include "compiler/ir/arith/traverse.h"
#include "compiler/ir/loop/nodes.h"

namespace limber::compiler {

inline constexpr int64_t kStepsBetweenPolls = 1 << 18;

struct LoopLength {
  double iterations;  // At most. It may be infinite.
  // Of one iteration, up to kStepsBetweenPolls. The long loops in it count their own.
  int64_t steps;

  // The iterations that may run between two polls.
  int64_t stretch() const { return kStepsBetweenPolls / steps; }
  bool is_long() const { return iterations > static_cast<double>(stretch()); }
};

class LoopLengths {
 public:
  explicit LoopLengths(const Body& kernel);

  LoopLength Of(const For& loop) const;
  LoopLength Of(const Expr& reduction) const;

 private:
  double UpperBound(const Expr& expr) const;
  int64_t Steps(const Expr& expr) const;
  int64_t Steps(const Body& body) const;

  ExprMap<double> upper_bounds_;  // Of the kernel's locals and counters.
};

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_ANALYSIS_LOOP_LENGTHS_H_
