// Reading between a tensor's elements: each point becomes a few taps, with weights.

#ifndef LIMBER_COMPILER_OPS_COMMON_INTERPOLATION_H_
#define LIMBER_COMPILER_OPS_COMMON_INTERPOLATION_H_

#include <functional>
#include <vector>

#include "compiler/ops/common/tensor.h"

namespace limber::compiler {

// The weight at each distance from a point. It is 0 from `reach` on.
struct Filter {
  Expr reach;
  std::function<Tensor(const Tensor& distances)> weigh;
};
Filter LinearFilter();
// Keys' filter, whose slope at a distance of 1 is `slope`.
Filter CubicFilter(double slope);

// The first axis counts the taps, and the others are those of the points.
struct Taps {
  Tensor positions;  // In int64, and perhaps out of range.
  Tensor weights;
};
Taps TapsAround(const Tensor& points, const Filter& filter);
// One tap, at the nearest position. Ties go to the even one.
Taps NearestTap(const Tensor& points);
// With no weight on the positions that an axis of `size` lacks.
Taps InsideOnly(const Taps& taps, const Expr& size);

// values * weights, except that not even a NaN counts where its weight is 0.
Tensor Weighted(const Tensor& values, const Tensor& weights);

// The weighted elements of `image` at every combination of the spatial axes' `taps`, which are
// clamped to it. `batches` broadcasts against the points, and says which image each is in. The
// result's axes are the combinations, those of the points, and the channels. `image` is
// (batch, channels, spatial axes...).
Tensor WeightedSamples(const Tensor& image, const Tensor& batches, const std::vector<Taps>& taps);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_OPS_COMMON_INTERPOLATION_H_
