// Where the taps of every window fall in an image of (batch, channels, spatial axes...).

#ifndef LIMBER_COMPILER_FRONTEND_COMMON_FOOTPRINT_H_
#define LIMBER_COMPILER_FRONTEND_COMMON_FOOTPRINT_H_

#include <vector>

#include "compiler/ops/common/tensor.h"

namespace limber::compiler {

// Its tensors have an axis for each axis of taps, and then one for each axis of places.
struct Footprint {
  // From the positions along each spatial axis, whose `sizes` they may exceed.
  static Footprint Of(const std::vector<Tensor>& positions, const Exprs& sizes);

  // The elements under the taps, after the image's batch and channels.
  Tensor Read(const Tensor& image) const;
  // For each of the `greatest`, the first offset within its channel of `image` that holds it.
  Tensor Locate(const Tensor& image, const Tensor& greatest) const;

  Tensor offsets;    // Among the image's flattened spatial axes, or 0 in the padding.
  Tensor is_inside;  // False in the padding.
};

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_FRONTEND_COMMON_FOOTPRINT_H_
