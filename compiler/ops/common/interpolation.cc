// Interpolation filters, and the gathering of their taps.

#include "compiler/ops/common/interpolation.h"

#include "compiler/ops/common/support.h"

namespace limber::compiler {
namespace {

// The bounds leave room for arithmetic on the position of an infinite point.
Tensor AsPositions(const Tensor& whole) {
  return whole.As(DType::kInt64).AtLeast(-kBeyondAnySize).AtMost(kBeyondAnySize);
}

Tensor MergeFirstAxes(const Tensor& pairs) {
  Exprs shape(pairs.shape().begin() + 1, pairs.shape().end());
  shape[0] = pairs.shape()[0] * shape[0];
  return pairs.Reshaped(shape);
}

}  // namespace

Filter LinearFilter() {
  return {1, [](const Tensor& distance) { return (-distance + 1).AtLeast(0); }};
}

Filter CubicFilter(double slope) {
  return {2, [=](const Tensor& distance) {
            const Tensor near = (distance * (slope + 2) - (slope + 3)) * distance * distance + 1;
            const Tensor far = (((distance - 5) * distance + 8) * distance - 4) * slope;
            return Where(distance < 1, near, far).Except(distance.Equals(1) | (distance >= 2), 0);
          }};
}

Taps TapsAround(const Tensor& points, const Filter& filter) {
  const Tensor below = points.Apply("floor");
  const Tensor steps =
      Positions(points.builder(), 2 * filter.reach, 0, points.rank() + 1) + (1 - filter.reach);
  const Tensor distances = (steps.As(points.dtype()) - (points - below)).Apply("abs");
  return {AsPositions(below) + steps, filter.weigh(distances)};
}

Taps NearestTap(const Tensor& points) {
  const Tensor nearest = points.Apply("round").Expanded(0);
  return {AsPositions(nearest), nearest.Filled(1)};
}

Taps InsideOnly(const Taps& taps, const Expr& size) {
  const Tensor is_inside = (taps.positions >= 0) & (taps.positions < size);
  return {taps.positions, Where(is_inside, taps.weights, 0)};
}

Tensor Weighted(const Tensor& values, const Tensor& weights) {
  return (values * weights).Except(weights.Equals(0), 0);
}

Tensor WeightedSamples(const Tensor& image, const Tensor& batches, const std::vector<Taps>& taps) {
  const Exprs sizes(image.shape().begin() + 2, image.shape().end());
  Tensor rows = batches.Expanded(0);
  Tensor weights = rows.Apply("ones_like", {Atom::OfDType(image.dtype())});
  for (size_t i = 0; i < sizes.size(); ++i) {
    const Tensor positions = taps[i].positions.AtMost(sizes[i] - 1).AtLeast(0);
    rows = MergeFirstAxes(rows.Expanded(1) * sizes[i] + positions);
    weights = MergeFirstAxes(weights.Expanded(1) * taps[i].weights.As(image.dtype()));
  }
  const Expr& batch = image.shape()[0];
  const Expr& channels = image.shape()[1];
  const Tensor pixels = image.Reshaped({batch, channels, Product(sizes)})
                            .Permuted({0, 2, 1})
                            .Reshaped({batch * Product(sizes), channels});
  return Weighted(pixels.Taken(0, rows), weights.Expanded(-1));
}

}  // namespace limber::compiler
