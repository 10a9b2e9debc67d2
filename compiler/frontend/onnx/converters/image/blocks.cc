// ONNX's operators that move blocks of an image without changing their values.

#include "compiler/frontend/onnx/converters/image/sliding.h"
#include "compiler/frontend/onnx/converters/operands.h"
#include "compiler/ops/common/support.h"

namespace limber::compiler::onnx {
namespace {

// What DepthToSpace and SpaceToDepth share.
struct Blocks {
  explicit Blocks(NodeView& node)
      : image(InputOfRank(node, 0, 4)),
        size(CountAttribute(node, "blocksize")),
        has_channels_first(ChoiceAttribute(node, "mode", {"DCR", "CRD"}) == 1) {}

  Expr Divided(int axis, int64_t divisor) const {
    const Expr& whole = image.shape()[axis];
    image.builder().Require(Equal(FloorModulo(whole, divisor), 0),
                            absl::StrCat("axis ", axis, " has size {0}, which {1} does not divide"),
                            whole, divisor);
    return FloorDivide(whole, divisor);
  }

  Tensor image;
  int64_t size;
  bool has_channels_first;  // Within the depth, before a block's row and column.
};

Atom DepthToSpace(NodeView& node) {
  const Blocks blocks(node);
  const Tensor& image = blocks.image;
  const int64_t size = blocks.size;
  const Expr& batch = image.shape()[0];
  const Expr channels = blocks.Divided(1, size * size);
  const Expr& height = image.shape()[2];
  const Expr& width = image.shape()[3];
  const Tensor moved = blocks.has_channels_first
                           ? image.Reshaped({batch, channels, size, size, height, width})
                                 .Permuted({0, 1, 4, 2, 5, 3})
                           : image.Reshaped({batch, size, size, channels, height, width})
                                 .Permuted({0, 3, 4, 1, 5, 2});
  return moved.Reshaped({batch, channels, height * size, width * size});
}

Atom SpaceToDepth(NodeView& node) {
  const Blocks blocks(node);
  const int64_t size = blocks.size;
  const Expr& batch = blocks.image.shape()[0];
  const Expr& channels = blocks.image.shape()[1];
  const Expr height = blocks.Divided(2, size);
  const Expr width = blocks.Divided(3, size);
  const Tensor cut = blocks.image.Reshaped({batch, channels, height, size, width, size});
  const Tensor moved = blocks.has_channels_first ? cut.Permuted({0, 1, 3, 5, 2, 4})
                                                 : cut.Permuted({0, 3, 5, 1, 2, 4});
  return moved.Reshaped({batch, channels * size * size, height, width});
}

Atom CenterCropPad(NodeView& node) {
  const Tensor x = TensorInput(node, 0);
  const std::vector<int> axes =
      NormalizeAxes(node.FindAttribute("axes", Atom::Kind::kTuple).value_or(Atom()), x.rank());
  const Exprs sizes = node.InputSizes(1);
  if (sizes.size() != axes.size()) {
    Fail("shape has ", sizes.size(), " values, but needs ", axes.size());
  }
  Exprs widths(2 * x.shape().size(), Expr(0));
  for (size_t i = 0; i < axes.size(); ++i) {
    // Whether it is added or dropped, an odd element is at the end.
    const Expr growth = sizes[i] - x.shape()[axes[i]];
    const Expr before = FloorDivide(Max(growth, 0), 2) - FloorDivide(Max(-growth, 0), 2);
    const size_t axis = axes[i];
    widths[2 * axis] = before;
    widths[2 * axis + 1] = growth - before;
  }
  return x.Apply("nn.pad", {Atom::Scalars(node.builder().analyzer().Simplify(widths))});
}

// Adds each element of each column into the pixel that its tap falls on.
Atom Col2Im(NodeView& node) {
  Builder& builder = node.builder();
  const Tensor columns = InputOfRank(node, 0, 3);
  const Exprs sizes = node.InputSizes(1);
  const Exprs taps = node.InputSizes(2);
  if (sizes.empty() || sizes.size() != taps.size()) {
    Fail("image_shape has ", sizes.size(), " values and block_shape has ", taps.size());
  }
  Sliding sliding(node, taps);
  sliding.FitTo(sizes);
  const Exprs places = sliding.Places(sizes);
  builder.RequireEqual(columns.shape()[2], Product(places), "each block needs one column");
  const Expr& batch = columns.shape()[0];
  const Expr channels = FloorDivide(columns.shape()[1], Max(Product(taps), 1));
  builder.RequireEqual(columns.shape()[1], channels * Product(taps),
                       "a column must hold one block of each channel");

  const Footprint footprint = sliding.Cover(sizes, places);
  const Expr count = Product(taps) * Product(places);
  const Tensor values =
      Where(footprint.is_inside.Reshaped({count}), columns.Reshaped({batch, channels, count}), 0);
  const Tensor offsets =
      footprint.offsets.Reshaped({count}).Apply("broadcast_to", {Atom::Shape(values.shape())});
  return Zeros(builder, {batch, channels, Product(sizes)}, columns.dtype())
      .Apply("scatter_elements", {offsets, values, Atom::Scalar(2), Atom::String("add")})
      .Reshaped(ImageShape(batch, channels, sizes));
}

}  // namespace

Converters BlockConverters() {
  return {
      {"DepthToSpace", DepthToSpace},
      {"SpaceToDepth", SpaceToDepth},
      {"CenterCropPad", CenterCropPad},
      {"Col2Im", Col2Im},
  };
}

}  // namespace limber::compiler::onnx
