// ONNX's pools, over windows or over whole images, and the inverse of MaxPool.

#include <algorithm>

#include "compiler/frontend/onnx/converters/image/sliding.h"
#include "compiler/frontend/onnx/converters/operands.h"
#include "compiler/ops/common/support.h"

namespace limber::compiler::onnx {
namespace {

class Pool {
 public:
  explicit Pool(NodeView& node)
      : sizes_(SpatialSizes(node.Input(0))),
        taps_(KernelShape(node, node.Input(0))),
        sliding_(node, taps_),
        rounds_up_(node.Flag("ceil_mode", false) && !sliding_.keeps_size()) {
    sliding_.FitTo(sizes_);
    if (sliding_.keeps_size()) return;
    for (size_t i = 0; i < sizes_.size(); ++i) {
      const Expr room = sliding_.Room(sizes_, i);
      node.builder().Require(Less(-2 * sliding_.windows()[i].stride, room),
                             "a window of {0} taps is too long for an image of size {1}: the "
                             "result's size would be negative",
                             taps_[i], sizes_[i]);
      may_overhang_ |= !node.builder().analyzer().CanProve(LessEqual(0, room));
    }
  }

  Tensor Greatest(const Tensor& image) const {
    return Slide("nn.max_pool", image, Identity(ExprKind::kMax, image.dtype()), false);
  }

  Tensor Mean(const Tensor& image, bool counts_padding) const {
    // With dilations, the standard counts even the taps that hang over the padding.
    const auto is_dilated = [](const Window& window) { return window.dilation > 1; };
    if (counts_padding && rounds_up_ && std::ranges::any_of(sliding_.windows(), is_dilated))
      return Sum(image) / Product(taps_);
    const Tensor mean = Slide("nn.avg_pool", image, 0, counts_padding);
    if (counts_padding || !sliding_.pads_separately()) return mean;
    return mean * Product(taps_) / CountInside(mean);
  }

  Tensor Sum(const Tensor& image) const {
    const Tensor mean = Mean(image, false);
    return mean * CountInside(mean);
  }

  Tensor Locate(const Tensor& image, const Tensor& greatest) const {
    return sliding_.Cover(sizes_, SpatialSizes(greatest)).Locate(image, greatest);
  }

 private:
  Tensor Slide(const char* stem, const Tensor& image, const Expr& fill, bool counts_padding) const {
    Builder& builder = image.builder();
    return {builder, builder.Call(ForRankOf(image, stem),
                                  {sliding_.Padded(image, fill), Atom::Scalars(taps_),
                                   sliding_.strides(), sliding_.padding(), sliding_.dilations(),
                                   Atom::Bool(rounds_up_), Atom::Bool(counts_padding)},
                                  {{"overhang", Atom::Bool(may_overhang_)}})};
  }

  // How many taps miss the padding at each place of `result`, or 1 if none does.
  Tensor CountInside(const Tensor& result) const {
    const Tensor is_inside = sliding_.Cover(sizes_, SpatialSizes(result)).is_inside;
    return is_inside.As(result.dtype()).Apply("sum", {AxisRange(0, result.rank() - 2)}).AtLeast(1);
  }

  Exprs sizes_;
  Exprs taps_;
  Sliding sliding_;
  bool rounds_up_;
  // ONNX's shape inference and ONNX Runtime both round the number of strides toward zero.
  bool may_overhang_ = false;
};

// Row-major `offsets`, as they would be if the first axis varied fastest.
Tensor ColumnMajor(Tensor offsets, const Exprs& sizes) {
  Tensor result = TensorOf(offsets.builder(), 0, DType::kInt64);
  for (size_t i = sizes.size(); i-- > 0;) {
    result = result * sizes[i] + offsets % sizes[i];
    offsets = offsets / sizes[i];
  }
  return result;
}

Atom MaxPool(NodeView& node) {
  const Tensor image = TensorInput(node, 0);
  const Pool pool(node);
  const Tensor greatest = pool.Greatest(image);
  const bool is_column_major = node.Flag("storage_order", false);
  if (node.output_count() < 2) return greatest;
  const Exprs sizes = SpatialSizes(image);
  Tensor offsets = pool.Locate(image, greatest);
  if (is_column_major) offsets = ColumnMajor(offsets, sizes);
  const auto along = [&](int axis) {
    return Positions(node.builder(), image.shape()[axis], axis, image.rank());
  };
  const Tensor planes = along(0) * image.shape()[1] + along(1);
  return Atom::Tuple({greatest, planes * Product(sizes) + offsets});
}

Atom AveragePool(NodeView& node) {
  const Tensor image = TensorInput(node, 0);
  RequireFloat(image);
  return Pool(node).Mean(image, node.Flag("count_include_pad", false));
}

// The p-norm of each group of elements that `sum` adds up.
Atom Norm(NodeView& node, absl::FunctionRef<Tensor(const Tensor&)> sum) {
  const Tensor image = TensorInput(node, 0);
  RequireFloat(image);
  const double order = node.opset() < 2 ? node.Float("p", 2) : node.Int("p", 2);
  if (!(order > 0)) Fail("p is ", order, ", but must be positive");
  return sum(image.Apply("abs").Power(order)).Power(1 / order);
}

Atom LpPool(NodeView& node) {
  return Norm(node, [&](const Tensor& powers) { return Pool(node).Sum(powers); });
}

Tensor OverSpace(const char* operator_name, const Tensor& image) {
  if (image.rank() < 2) Fail("expected a batch and channels, but the rank is ", image.rank());
  return image.rank() == 2 ? image : image.Along(operator_name, AxisRange(2, image.rank()));
}

Convert GlobalPool(const char* operator_name) {
  return [=](NodeView& node) -> Atom { return OverSpace(operator_name, TensorInput(node, 0)); };
}

Atom GlobalLpPool(NodeView& node) {
  return Norm(node, [](const Tensor& powers) { return OverSpace("sum", powers); });
}

Exprs UnpooledShape(NodeView& node, const Atom& pooled) {
  Exprs sizes = SpatialSizes(pooled);
  const size_t count = sizes.size();
  const Exprs taps = KernelShape(node, pooled);
  const auto strides = PerAxisAttribute(node, "strides", count, 1);
  const auto pads = PerAxisAttribute(node, "pads", 2 * count, 0);
  if (node.HasInput(2)) {
    const Exprs shape = node.InputSizes(2);
    if (shape.size() == count + 2) return shape;
    Fail("output_shape has ", shape.size(), " values, but needs ", count + 2);
  }
  for (size_t i = 0; i < count; ++i) {
    sizes[i] = (sizes[i] - 1) * strides[i] + taps[i] - pads[i] - pads[count + i];
  }
  return ImageShape(pooled.shape()[0], pooled.shape()[1], sizes);
}

Atom MaxUnpool(NodeView& node) {
  const Tensor pooled = TensorInput(node, 0);
  const Exprs shape = RequireSizes(node.builder(), UnpooledShape(node, pooled));
  const Tensor indices =
      InputOfShape(node, 1, pooled.shape()).Apply("flatten").CheckedBelow(Product(shape));
  const Tensor zeros = Zeros(node.builder(), {Product(shape)}, pooled.dtype());
  return zeros.Apply("scatter_elements", {indices, pooled.Apply("flatten")}).Reshaped(shape);
}

}  // namespace

Converters PoolingConverters() {
  return {
      {"MaxPool", MaxPool},
      {"AveragePool", Wide(AveragePool)},
      {"LpPool", Wide(LpPool)},
      {"GlobalMaxPool", GlobalPool("max")},
      {"GlobalAveragePool", GlobalPool("mean")},
      {"GlobalLpPool", Wide(GlobalLpPool)},
      {"MaxUnpool", MaxUnpool},
  };
}

}  // namespace limber::compiler::onnx
