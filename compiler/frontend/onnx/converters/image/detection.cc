// ONNX's operators on boxes: pooling the regions of an image, and choosing among detections.

#include "compiler/frontend/onnx/converters/image/sliding.h"
#include "compiler/frontend/onnx/converters/operands.h"
#include "compiler/ops/common/interpolation.h"
#include "compiler/ops/common/support.h"

namespace limber::compiler::onnx {
namespace {

// Each region is cut into bins, and each bin is sampled on a regular grid.
class RegionSampler {
 public:
  RegionSampler(NodeView& node, const Tensor& regions)
      : is_mean_(ChoiceAttribute(node, "mode", {"avg", "max"}) == 0),
        is_centred_(node.opset() >= 16 &&
                    ChoiceAttribute(node, "coordinate_transformation_mode",
                                    {"half_pixel", "output_half_pixel"}) == 0),
        samples_per_bin_(CountAttribute(node, "sampling_ratio", 0, 0)),
        corners_(regions * node.Float("spatial_scale", 1) - (is_centred_ ? 0.5 : 0)) {}

  const char* reduction() const { return is_mean_ ? "sum" : "max"; }

  // The taps of all a bin's samples along one spatial axis, for points that are laid out by region,
  // row and column.
  Taps TapsAlong(int axis, const Expr& size, int64_t bins) const {
    Builder& builder = corners_.builder();
    const DType real = corners_.dtype();
    const auto corner = [&](int i) { return corners_.At(1, i).Expanded(1).Expanded(1); };
    const Tensor start = corner(1 - axis);
    const Tensor length = corner(3 - axis) - start;
    const Tensor bin_length = (is_centred_ ? length : length.AtLeast(1)) / bins;
    const Tensor count =
        samples_per_bin_ > 0 ? TensorOf(builder, samples_per_bin_, real) : bin_length.Apply("ceil");
    // A region with fewer samples than the most repeats its last, which no maximum notices.
    const Expr most =
        samples_per_bin_ > 0 ? Expr(samples_per_bin_) : count.Apply("max").AtLeast(1).AsSize();
    const Tensor sample = Positions(builder, most, 0, 4).As(real);
    const Tensor bin = Positions(builder, bins, 1 + axis, 3).As(real);
    const Tensor points =
        start + bin * bin_length + (sample.AtMost(count - 1) + 0.5) * bin_length / count.AtLeast(1);
    const Tensor is_counted =
        (is_mean_ ? sample < count : count > 0) & (points >= -1) & (points <= size);
    const Taps taps = TapsAround(points.AtLeast(0).AtMost(size - 1), LinearFilter());
    const Tensor weights = is_mean_ ? taps.weights / count : taps.weights;
    Exprs shape = points.shape();
    shape[0] = 2 * most;
    return {taps.positions.Reshaped(shape), Where(is_counted, weights, 0).Reshaped(shape)};
  }

 private:
  bool is_mean_;
  bool is_centred_;
  int64_t samples_per_bin_;  // Along each axis. With 0, as many as the bin has pixels.
  Tensor corners_;           // A row of left, top, right and bottom for each region.
};

Atom RoiAlign(NodeView& node) {
  const Tensor image = InputOfRank(node, 0, 4);
  const Tensor batches = InputOfRank(node, 2, 1);
  const Tensor regions = InputOfShape(node, 1, {batches.size(0), 4});
  RequireFloat(image);
  RequireFloat(regions);
  const RegionSampler sampler(node, regions);
  const std::vector<Taps> taps = {
      sampler.TapsAlong(0, image.shape()[2], CountAttribute(node, "output_height", 1, 1)),
      sampler.TapsAlong(1, image.shape()[3], CountAttribute(node, "output_width", 1, 1))};
  const Tensor images = batches.CheckedBelow(image.shape()[0]).Reshaped({regions.shape()[0], 1, 1});
  return WeightedSamples(image, images, taps)
      .Apply(sampler.reduction(), {Atom::Scalar(0)})
      .Permuted({0, 3, 1, 2});
}

// From a centre and two sizes to two opposite corners.
Tensor CornersOf(const Tensor& boxes) {
  const auto corner = [&](int axis, double side) {
    return boxes.At(2, axis) + boxes.At(2, 2 + axis) * side;
  };
  const Atom corners =
      Atom::Tuple({corner(0, -0.5), corner(1, -0.5), corner(0, 0.5), corner(1, 0.5)});
  return {boxes.builder(), boxes.builder().Call("stack", {corners, Atom::Scalar(2)})};
}

Atom NonMaxSuppression(NodeView& node) {
  Builder& builder = node.builder();
  const Tensor scores = InputOfRank(node, 1, 3);
  Tensor boxes = InputOfShape(node, 0, {scores.size(0), scores.size(2), 4});
  if (node.Flag("center_point_box", false)) boxes = CornersOf(boxes);
  const auto scalar = [&](int position, DType dtype) {
    return node.HasInput(position) ? TensorInput(node, position).Reshaped({})
                                   : TensorOf(builder, 0, dtype);
  };

  const Atom last_axis = Atom::Scalar(2);
  // Negated, so that a box whose score is NaN comes last, and suppresses no other.
  const Tensor order =
      (-scores).Apply("argsort", {last_axis, Atom::Bool(false), Atom::OfDType(DType::kInt64)});
  const Tensor is_candidate =
      node.HasInput(4)
          ? scalar(4, scores.dtype()) < scores.Apply("gather_elements", {order, last_axis})
          : scores.Apply("ones_like", {Atom::OfDType(DType::kBool)});
  const Tensor is_kept =
      boxes.Apply("gather_nd", {order.Expanded(3), Atom::Scalar(1)})
          .Apply("image.suppress_overlaps",
                 {is_candidate, scalar(3, boxes.dtype()), scalar(2, DType::kInt64)});
  // A column of batch, class and rank for each box that is kept.
  const Type found_type = Type::Tensor(DType::kInt64, {3, builder.NewSymbol("selected")});
  const Tensor found(builder, builder.MatchCast(is_kept.Apply("nonzero"), found_type));
  const Tensor chosen = order.Apply("gather_nd", {found.Permuted({1, 0})});
  return node.Call("stack",
                   {Atom::Tuple({found.At(0, 0), found.At(0, 1), chosen}), Atom::Scalar(1)});
}

}  // namespace

Converters DetectionConverters() {
  return {{"RoiAlign", Wide(RoiAlign)}, {"NonMaxSuppression", NonMaxSuppression}};
}

}  // namespace limber::compiler::onnx
