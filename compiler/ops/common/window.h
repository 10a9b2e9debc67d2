// The sliding window that convolution and pooling share.

#ifndef LIMBER_COMPILER_OPS_COMMON_WINDOW_H_
#define LIMBER_COMPILER_OPS_COMMON_WINDOW_H_

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/ir/graph/operator.h"

namespace limber::compiler {

// How a window moves along one axis.
struct Window {
  Expr taps;
  int64_t stride;
  int64_t dilation;
  int64_t before;  // Padding.
  int64_t after;

  // From the first tap to past the last.
  Expr Span() const { return (taps - 1) * dilation + 1; }
  // How many places the window has within `size` elements and their padding.
  Expr Places(const Expr& size) const {
    return FloorDivide(size + before + after - Span(), stride) + 1;
  }
  // Where a tap of the window at `place` falls, which may be in the padding.
  Expr Position(const Expr& place, const Expr& tap) const {
    return place * stride + tap * dilation - before;
  }

  // The other way round: which windows reach a position. There are at most `Overlaps()`.
  struct Overlap {
    Expr place;
    Expr tap;
    Expr exists;
  };
  Expr Overlaps() const;
  // The one numbered `counter`, where the window has `places` places.
  Overlap OverlapAt(const Expr& position, const Expr& counter, const Expr& places) const;
};

// One window for each of `taps`. Padding is one number, one for each axis, or all those before and
// then all those after.
std::vector<Window> MakeWindows(const Exprs& taps, const Atom& strides, const Atom& padding,
                                const Atom& dilation);

// `count` integers of at least `lowest`. One alone stands for all.
std::vector<int64_t> PerAxis(const Atom& values, size_t count, int64_t lowest, const char* name);
Parameter PerAxisParameter(std::string name, int count, int64_t default_value);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_OPS_COMMON_WINDOW_H_
