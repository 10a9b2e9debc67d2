// A function's shape heap, and the `shape_func` that fills in and checks it for one region.

#ifndef LIMBER_COMPILER_PASSES_LOWER_SHAPE_HEAP_H_
#define LIMBER_COMPILER_PASSES_LOWER_SHAPE_HEAP_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "compiler/ir/arith/traverse.h"
#include "compiler/ir/loop/nodes.h"

namespace limber::compiler {

// Each distinct expression has one slot. Whether it is filled depends on the path taken.
class ShapeHeap {
 public:
  struct Slot {
    Expr value;
    std::string bound_by;  // Empty if it is computed.
  };

  const std::vector<Slot>& slots() const { return slots_; }
  int64_t IndexOf(const Expr& value) const { return indices_.at(value); }
  bool IsFilled(const Expr& value) const { return filled_.contains(value); }

  // Notes that the slot of `value` is filled from here on, and returns its index.
  int64_t Fill(const Expr& value, const std::string& bound_by = "");

  // Runs `work`, and then forgets what it filled.
  void InBranch(absl::FunctionRef<void()> work);

 private:
  std::vector<Slot> slots_;
  ExprMap<int64_t> indices_;
  ExprSet filled_;
  Exprs trail_;  // `filled_`, in order.
};

// What a region needs before it starts, in terms of the symbols that have slots by then.
struct ShapeWork {
  std::vector<std::pair<Assert, Location>> checks;
  std::vector<std::pair<Expr, Location>> values;

  bool empty() const { return checks.empty() && values.empty(); }
};

// The prim function that makes the checks, in order, and then stores the values. So a fault is
// reported by the check that explains it, not by arithmetic that relied on that check.
PrimFunc MakeShapeFunction(const ShapeHeap& heap, const ShapeWork& work);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_PASSES_LOWER_SHAPE_HEAP_H_
