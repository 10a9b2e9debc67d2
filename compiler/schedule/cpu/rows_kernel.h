// The innermost microkernel, which accumulates one tile with a fixed number of rows.

#ifndef LIMBER_COMPILER_SCHEDULE_CPU_ROWS_KERNEL_H_
#define LIMBER_COMPILER_SCHEDULE_CPU_ROWS_KERNEL_H_

#include <optional>
#include <string>
#include <vector>

#include "compiler/schedule/cpu/microkernel.h"

namespace limber::compiler {

inline constexpr int kCacheLine = 64;

// A BlockProduct as its helpers see it. Helpers aren't checked, so their buffers have no extent.
struct Microkernel {
  Microkernel(const Tile& tile, const BlockProduct& product);

  // A helper that takes the parameters below, in order, and then `more`.
  PrimFunc Helper(std::string name, const std::vector<KernelParameter>& more, Body body) const;
  // Its further parameters are the number of its first row, and where it starts to prefetch.
  PrimFunc ForRows(std::string name, int rows) const;

  // The passes of the main loop. Each takes `unroll` steps, or one span.
  Expr passes() const { return spans ? depth : FloorDivide(depth, unroll); }
  // In each pass. Two tiles then fetch a whole panel between them. More would slow the common case,
  // in which many tiles share the work.
  int prefetches() const;
  // In the caller's terms, the first weight beyond a block of that depth.
  Expr WeightsAfter(const Expr& block_depth) const;

  Tile tile;
  bool lists_rows;
  bool is_dense;
  int unroll;
  int short_steps;  // It divides `unroll`, unless it is 0.

  Buffer left;
  Buffer offsets = MakeBuffer("offsets", DType::kInt64, {});  // If rows are listed, and otherwise:
  Expr row_stride = Variable("row_stride", DType::kInt64);
  Expr depth_stride = Variable("depth_stride", DType::kInt64);
  Buffer sums;
  Expr depth = Symbol("depth");
  Expr accumulates = Variable("accumulates", DType::kBool);
  Expr ahead_step = Symbol("ahead_step");  // Elements from one prefetch to the next.
  // What the expressions below use, and the caller's value for each.
  std::vector<KernelParameter> captured;
  Exprs captured_values;

  Expr panel;
  std::optional<Spans> spans;
  std::optional<Crossing> crossing;
  Buffer weights;  // The buffer of which the panel reads the most, in each pass this many elements:
  int64_t weights_in_pass = 0;

 private:
  Expr Capture(const Expr& outside);
};

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_SCHEDULE_CPU_ROWS_KERNEL_H_
