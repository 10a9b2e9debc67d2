// ONNX's sampling grids. A grid's coordinates run from -1 to 1, and name the last axis first.

#include "compiler/frontend/onnx/converters/image/sliding.h"
#include "compiler/frontend/onnx/converters/operands.h"
#include "compiler/ops/common/interpolation.h"
#include "compiler/ops/common/support.h"

namespace limber::compiler::onnx {
namespace {

enum class Mode : uint8_t { kLinear, kNearest, kCubic };
enum class Beyond : uint8_t { kZeros, kBorder, kReflection };

// The mirrors are at the centres of the outermost elements, or else at their outer edges.
Tensor Reflected(const Tensor& positions, const Expr& size, bool aligns_corners) {
  const Expr period = Max(aligns_corners ? 2 * size - 2 : 2 * size, 1);
  const Tensor phase = positions % period;
  return phase.AtMost(-phase + (aligns_corners ? period : period - 1));
}

Taps TapsFor(Mode mode, const Tensor& points) {
  if (mode == Mode::kNearest) return NearestTap(points);
  return TapsAround(points, mode == Mode::kLinear ? LinearFilter() : CubicFilter(-0.75));
}

Atom GridSample(NodeView& node) {
  const std::vector<std::string> modes =
      node.opset() < 20 ? std::vector<std::string>{"bilinear", "nearest", "bicubic"}
                        : std::vector<std::string>{"linear", "nearest", "cubic"};
  const auto mode = ChoiceAttribute<Mode>(node, "mode", modes);
  const auto beyond =
      ChoiceAttribute<Beyond>(node, "padding_mode", {"zeros", "border", "reflection"});
  const bool aligns_corners = node.Flag("align_corners", false);

  const Tensor image = TensorInput(node, 0);
  const Exprs sizes = SpatialSizes(image);
  const int count = static_cast<int>(sizes.size());
  const Expr& batch = image.shape()[0];
  RequireFloat(node.Input(1));
  const Tensor grid = InputOfRank(node, 1, image.rank());
  node.builder().RequireEqual(grid.shape()[0], batch, "the grid must have the data's batch");
  node.builder().RequireEqual(grid.shape().back(), count, "a point needs a coordinate per axis");
  const Exprs places(grid.shape().begin() + 1, grid.shape().end() - 1);
  const Tensor coordinates = grid.Reshaped({batch, Product(places), count});

  std::vector<Taps> all_taps;
  for (int axis = 0; axis < count; ++axis) {
    const Expr& size = sizes[axis];
    const Tensor shifted = coordinates.At(2, count - 1 - axis) + 1;
    Tensor points = aligns_corners ? shifted / 2 * (size - 1) : (shifted * size - 1) / 2;
    // Further out, every tap is on the border anyway, and an infinity would have no weights.
    if (beyond == Beyond::kBorder) points = points.AtLeast(-2).AtMost(size + 1);
    Taps taps = TapsFor(mode, points);
    if (beyond == Beyond::kZeros) taps = InsideOnly(taps, size);
    if (beyond == Beyond::kReflection) {
      taps.positions = Reflected(taps.positions, size, aligns_corners);
    }
    all_taps.push_back(taps);
  }
  return WeightedSamples(image.Reals(), Positions(node.builder(), batch, 0, 2), all_taps)
      .Sum(0)
      .Permuted({0, 2, 1})
      .Reshaped(ImageShape(batch, image.shape()[1], places))
      .As(image.dtype());
}

Atom AffineGrid(NodeView& node) {
  Builder& builder = node.builder();
  const Exprs shape = node.InputSizes(1);
  const int rank = static_cast<int>(shape.size());
  if (rank != 4 && rank != 5) Fail("size has ", rank, " values, but needs 4 or 5");
  const int count = rank - 2;
  const Tensor matrices = InputOfShape(node, 0, {shape[0], count, count + 1});
  RequireFloat(matrices);

  Exprs column_shape(rank, Expr(1));
  column_shape.front() = matrices.shape()[0];
  column_shape.back() = count;
  const auto column = [&](int i) { return matrices.At(2, i).Reshaped(column_shape); };
  const bool aligns_corners = node.Flag("align_corners", false);
  Tensor grid = column(count);
  for (int axis = 0; axis < count; ++axis) {
    const Expr& size = shape[2 + axis];
    const Tensor doubled = Positions(builder, size, 1 + axis, rank) * 2 - (size - 1);
    const Tensor coordinates =
        doubled.As(grid.dtype()) / (aligns_corners ? Max(size - 1, 1) : size);
    grid = grid + coordinates * column(count - 1 - axis);
  }
  return grid;
}

}  // namespace

Converters GridConverters() {
  return {{"GridSample", Wide(GridSample)}, {"AffineGrid", Wide(AffineGrid)}};
}

}  // namespace limber::compiler::onnx
