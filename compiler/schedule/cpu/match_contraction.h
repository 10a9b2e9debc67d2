// Recognises the products that the microkernel can compute, and how it can read their factors.

#ifndef LIMBER_COMPILER_SCHEDULE_CPU_MATCH_CONTRACTION_H_
#define LIMBER_COMPILER_SCHEDULE_CPU_MATCH_CONTRACTION_H_

#include <optional>

#include "compiler/analysis/sum_of_products.h"
#include "compiler/schedule/cpu/microkernel.h"

namespace limber::compiler {

struct Contraction {
  // Its depth counts units: steps of the tile, or spans.
  Sum sum;
  int unit;   // The positions of the left factor in one.
  Expr left;  // At the first position of a unit.
  Expr right;
  Axes batch;
  Axes rows;    // Used by `left` alone.
  Axis column;  // Used by `right` alone.
  Tile tile;

  Expr panel = Symbol("panel");  // Counts the panels.
  // If the right factor can be read in place, as packed weights can: a BlockProduct's `panel`. This
  // and the spans' term use the depth's variable, and the term uses the rows' too.
  std::optional<Expr> packed = std::nullopt;
  std::optional<Spans> spans = std::nullopt;
  std::optional<Crossing> crossing = std::nullopt;

  const Expr& depth_variable() const { return sum.depth.variable; }
  // The rows may start anywhere, but must all take the same steps.
  bool ReadsLeftInPlace() const;
};

// `nest` has flat indices.
std::optional<Contraction> MatchContraction(const Nest& nest, const vm::Target& target);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_SCHEDULE_CPU_MATCH_CONTRACTION_H_
