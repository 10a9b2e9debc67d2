// A gather from the flattened image.

#include "compiler/frontend/common/footprint.h"

namespace limber::compiler {

Footprint Footprint::Of(const std::vector<Tensor>& positions, const Exprs& sizes) {
  Tensor offsets = TensorOf(positions[0].builder(), 0, DType::kInt64);
  Tensor is_inside = TensorOf(offsets.builder(), 1, DType::kBool);
  for (size_t axis = 0; axis < positions.size(); ++axis) {
    offsets = offsets * sizes[axis] + positions[axis];
    is_inside = is_inside & (positions[axis] >= 0) & (positions[axis] < sizes[axis]);
  }
  return {Where(is_inside, offsets, 0), is_inside};
}

Tensor Footprint::Read(const Tensor& image) const {
  const Expr area = Product({image.shape().begin() + 2, image.shape().end()});
  return image.Reshaped({image.size(0), image.size(1), area}).Taken(2, offsets);
}

Tensor Footprint::Locate(const Tensor& image, const Tensor& greatest) const {
  const Atom tap_axes = AxisRange(2, image.rank());
  const Tensor candidates = Read(image);
  Tensor is_greatest = candidates.Equals(greatest.Apply("expand_dims", {tap_axes}));
  if (IsFloat(image.dtype())) is_greatest = is_greatest | candidates.Apply("isnan");
  const Expr last = Product({image.shape().begin() + 2, image.shape().end()}) - 1;
  return Where(is_greatest & is_inside, offsets, last).Apply("min", {tap_axes});
}

}  // namespace limber::compiler
