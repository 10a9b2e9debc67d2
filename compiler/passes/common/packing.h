// Lays weights out in panels. The codes stay as narrow as they were, and fold-constants does the
// work.

#ifndef LIMBER_COMPILER_PASSES_COMMON_PACKING_H_
#define LIMBER_COMPILER_PASSES_COMMON_PACKING_H_

#include "compiler/passes/common/encoding.h"

namespace limber::compiler {

struct PanelShape {
  int64_t width;
  int64_t group = 1;
};

// R.packed.pack of the matrices that `weights` decodes to, or of narrower numbers with the same
// values. What is left to decode at run time is fused into its reader.
Tensor Packed(const Encoding& weights, const PanelShape& panels, const EncodingFinder& finder);

// A parameter of `weights`, packed without groups, with `width` blocks in a panel. If it is itself
// quantised, it stays so.
Tensor PackedParameter(const Encoding& weights, const Tensor& values, int64_t width,
                       const EncodingFinder& finder);

// `width`, or fewer whole vectors if such panels would straddle the blocks that share a scale.
int64_t FittedWidth(const Encoding& weights, int64_t width, int64_t lanes);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_PASSES_COMMON_PACKING_H_
