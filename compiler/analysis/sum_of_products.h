// Recognises a contraction, for any target.

#ifndef LIMBER_COMPILER_ANALYSIS_SUM_OF_PRODUCTS_H_
#define LIMBER_COMPILER_ANALYSIS_SUM_OF_PRODUCTS_H_

#include <optional>

#include "compiler/ir/loop/nest.h"

namespace limber::compiler {

// A sum of products, over one counter or several.
struct Sum {
  Expr whole;  // The outermost kReduce node.
  Axes taps;   // Every counter but the innermost.
  Axis depth;
  Expr factors;
};

// The nest's reduction, if it has no other.
std::optional<Sum> OnlySumOfProducts(const Nest& nest);

// A float32 sum over spans of the depth. Each term scales one span's sum of integer products.
struct Scaling {
  Expr whole;
  Axis spans;
  Expr term;
  Expr dot;  // The kReduce node in `term`. Its extent is a literal.

  // Its `depth` is that of one span.
  Sum AsSum() const { return {whole, {}, {dot[0], dot[1]}, dot[2]}; }
};

// The same for a nest that has just these two reductions.
std::optional<Scaling> OnlyScaledSum(const Nest& nest);

struct ProductAxes {
  Axes batch;
  Axes rows;     // Used by the left factor alone.
  Axes columns;  // Used by the right alone.
};
ProductAxes SortAxes(const Axes& axes, const Expr& left, const Expr& right);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_ANALYSIS_SUM_OF_PRODUCTS_H_
