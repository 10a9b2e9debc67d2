// ONNX's convolutions: plain, transposed and deformable.

#include "compiler/frontend/onnx/converters/image/convolution.h"

#include "compiler/frontend/onnx/converters/image/sliding.h"
#include "compiler/frontend/onnx/converters/operands.h"
#include "compiler/ops/common/interpolation.h"
#include "compiler/ops/common/support.h"

namespace limber::compiler::onnx {
namespace {

Sliding SlidingOf(NodeView& node, const Atom& image, const Atom& weight) {
  if (weight.rank() != image.rank()) {
    Fail("the weight has rank ", weight.rank(), ", but the data has rank ", image.rank());
  }
  const Exprs taps = SpatialSizes(weight);
  if (node.FindAttribute("kernel_shape", Atom::Kind::kTuple)) {
    const Exprs stated = KernelShape(node, image);
    for (size_t i = 0; i < taps.size(); ++i) {
      node.builder().RequireEqual(stated[i], taps[i], "kernel_shape must match the weight");
    }
  }
  return {node, taps};
}

// The convolution `operator_name`, whose result is float32 if its operands are 16-bit floats.
Tensor Convolved(const std::string& operator_name, const Tensor& image, const Atom& weight,
                 Atoms attributes) {
  RequireSameDType(image, weight);
  attributes.insert(attributes.begin(), {image, weight});
  Builder& builder = image.builder();
  return {builder, builder.Call(operator_name, std::move(attributes),
                                {{"out_dtype", WideResult(image.dtype())}})};
}

Atom Conv(NodeView& node) {
  return WithBias(node, Convolve(node, StoredInput(node, 0), StoredInput(node, 1)), 2);
}

// The spatial sizes of a transposed convolution's result, unless pads decides them.
std::optional<Exprs> WantedSizes(NodeView& node, const Sliding& sliding, Exprs sizes) {
  const std::optional<Atom> given = node.FindAttribute("output_shape", Atom::Kind::kTuple);
  if (given && !given->fields().empty()) {
    // Some exporters include the batch and the channels.
    const size_t skipped = given->fields().size() == sizes.size() + 2 ? 2 : 0;
    const auto shape = PerAxisAttribute(node, "output_shape", sizes.size() + skipped, 0);
    return Exprs(shape.begin() + static_cast<int>(skipped), shape.end());
  }
  if (!sliding.keeps_size()) return std::nullopt;
  for (size_t i = 0; i < sizes.size(); ++i) sizes[i] = sizes[i] * sliding.windows()[i].stride;
  return sizes;
}

Atom ConvTranspose(NodeView& node) {
  const Tensor image = StoredInput(node, 0);
  const Atom& weight = node.StoredInput(1);
  const Exprs sizes = SpatialSizes(image);
  const std::vector<int64_t> extra = PerAxisAttribute(node, "output_padding", sizes.size(), 0);
  Sliding sliding = SlidingOf(node, image, weight);
  if (const std::optional<Exprs> wanted = WantedSizes(node, sliding, sizes)) {
    Exprs totals;
    for (size_t i = 0; i < sizes.size(); ++i) {
      const Window& window = sliding.windows()[i];
      totals.push_back(window.Position(sizes[i] - 1, 0) + window.Span() + extra[i] - (*wanted)[i]);
    }
    sliding.SetTotalPadding(totals);
  }
  const Tensor result =
      Convolved(ForRankOf(image, "nn.conv") + "_transpose", image, weight,
                {sliding.strides(), sliding.padding(), Atom::Integers(extra), sliding.dilations(),
                 Atom::Scalar(CountAttribute(node, "group", 1, 1))});
  return WithBias(node, sliding.Cropped(result), 2);
}

// The number of groups that an attribute gives, which must divide `channels`.
int64_t GroupCount(NodeView& node, const char* attribute, const Expr& channels) {
  const int64_t groups = CountAttribute(node, attribute, 1, 1);
  node.builder().Require(Equal(FloorModulo(channels, groups), 0),
                         "{0} channels do not divide into {1} groups", channels, groups);
  return groups;
}

// Samples the image at each displaced tap, which leaves a matrix product for each group.
Atom DeformConv(NodeView& node) {
  RequireFloat(node.Input(0));
  const Tensor image = TensorInput(node, 0);
  const Tensor weight = TensorInput(node, 1);
  const Exprs sizes = SpatialSizes(image);
  Sliding sliding = SlidingOf(node, image, weight);
  sliding.FitTo(sizes);
  const Exprs places = sliding.Places(sizes);
  const Expr& batch = image.shape()[0];
  const Expr& channels = image.shape()[1];
  const Expr& filters = weight.shape()[0];
  const int64_t groups = GroupCount(node, "group", filters);
  node.builder().RequireEqual(channels, weight.shape()[1] * groups,
                              "the data must have as many channels as the weight takes");

  // Each group of channels that shares its offsets is sampled as an image of its own.
  const int64_t parts = GroupCount(node, "offset_group", channels);
  const Expr tap_count = Product(SpatialSizes(weight));
  const Expr place_count = Product(places);
  const Tensor offsets =
      InputOfShape(node, 2, ImageShape(batch, parts * tap_count * sizes.size(), places))
          .Reshaped({batch * parts, tap_count, sizes.size(), place_count});
  Exprs footprint = SpatialSizes(weight);
  footprint.insert(footprint.end(), places.begin(), places.end());
  std::vector<Taps> taps;
  for (int axis = 0; axis < std::ssize(sizes); ++axis) {
    const Tensor regular = sliding.TapPositions(places, axis)
                               .Apply("broadcast_to", {Atom::Shape(footprint)})
                               .Reshaped({tap_count, place_count});
    const Tensor points = regular.As(offsets.dtype()) + offsets.At(2, axis);
    taps.push_back(InsideOnly(TapsAround(points, LinearFilter()), sizes[axis]));
  }
  const Tensor images =
      image.Reshaped(ImageShape(batch * parts, FloorDivide(channels, parts), sizes));
  Tensor samples =
      WeightedSamples(images, Positions(node.builder(), batch * parts, 0, 3), taps).Sum(0);
  if (node.HasInput(4)) {
    samples = samples * InputOfShape(node, 4, ImageShape(batch, parts * tap_count, places))
                            .Reshaped({batch * parts, tap_count, place_count, 1});
  }

  const Expr depth = weight.shape()[1] * tap_count;
  const Tensor columns =
      samples.Permuted({0, 3, 1, 2}).Reshaped({batch, groups, depth, place_count});
  const Tensor result = weight.Reshaped({groups, FloorDivide(filters, groups), depth})
                            .Apply("matmul", {columns})
                            .Reshaped(ImageShape(batch, filters, places));
  return WithBias(node, result, 3);
}

}  // namespace

Tensor Convolve(NodeView& node, const Tensor& image, const Tensor& weight) {
  Sliding sliding = SlidingOf(node, image, weight);
  sliding.FitTo(SpatialSizes(image));
  return Convolved(ForRankOf(image, "nn.conv"), sliding.Padded(image, 0), weight,
                   {sliding.strides(), sliding.padding(), sliding.dilations(),
                    Atom::Scalar(CountAttribute(node, "group", 1, 1))});
}

Tensor WithBias(NodeView& node, const Tensor& image, int position) {
  if (!node.HasInput(position)) return image;
  return image.Apply("add",
                     {Aligned(node.builder(), node.Input(position), image, Atom::Integers({1}))});
}

Converters ConvolutionConverters() {
  return {{"Conv", Wide(Conv)},
          {"ConvTranspose", Wide(ConvTranspose)},
          {"DeformConv", Wide(DeformConv)}};
}

}  // namespace limber::compiler::onnx
