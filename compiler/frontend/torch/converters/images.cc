// Convolutions and resizing.

#include "compiler/frontend/torch/converters/converter.h"
#include "compiler/ops/common/resample.h"
#include "compiler/ops/common/window.h"

namespace limber::compiler::torch {
namespace {

// "same" puts the odd element after the image.
Atom Padding(NodeView& node, const Tensor& weight) {
  const Atom given = node.Get("padding");
  if (!given.Is(Atom::Kind::kString)) return given;
  const int count = weight.rank() - 2;
  const std::vector<int64_t> gaps = PerAxis(node.Get("dilation"), count, 1, "dilation");
  Exprs widths;
  for (const int odd : {0, 1}) {
    for (int i = 0; i < count; ++i) {
      widths.push_back(
          given.text() == "same" ? FloorDivide((weight.size(2 + i) - 1) * gaps[i] + odd, 2) : 0);
    }
  }
  return Atom::Scalars(widths);
}

// The image may lack its batch axis.
Convert Convolution(bool is_transposed_by_name) {
  return [=](NodeView& node) -> Atom {
    const Tensor weight = node.Input("weight");
    Tensor image = node.Input(0);
    if (image.rank() < weight.rank()) image = image.Expanded(0);
    const bool is_transposed = node.Flag("transposed") || is_transposed_by_name;
    Builder::Keywords keywords = {{"strides", node.Get("stride")},
                                  {"padding", Padding(node, weight)},
                                  {"dilation", node.Get("dilation")},
                                  {"groups", node.Get("groups")},
                                  {"out_dtype", WideResult(image.dtype())}};
    const Atom extra = node.Get("output_padding");
    if (is_transposed) keywords.emplace_back("output_padding", extra);
    const std::string name =
        absl::StrCat("nn.conv", weight.rank() - 2, "d", is_transposed ? "_transpose" : "");
    Tensor result(node.builder(), node.builder().Call(name, {image, weight}, keywords));
    if (node.Has("bias")) {
      const Tensor bias = node.Input("bias", result.dtype());
      result = result.Apply("add", {Aligned(node.builder(), bias, result, Atom::Integers({1}))});
    }
    return node.Input(0).rank() < weight.rank() ? node.Shaped(result) : result;
  };
}

// The factor that was given for a spatial axis, if any. Without one, the sizes give the scale.
std::optional<double> GivenScale(NodeView& node, int which, int count) {
  const Atom list = node.Get("scale_factors");
  constexpr const char* kNames[] = {"scales_d", "scales_h", "scales_w"};
  const Atom own = node.Get(count == 1 ? "scales" : kNames[3 - count + which]);
  const Atom given = list.IsNone() ? own : list.fields().at(which);
  return given.IsNone() || given.real() <= 0 ? std::nullopt : std::optional(given.real());
}

// PyTorch finds the nearest element in float32, and so does this.
Convert Nearest(double shift) {
  return [=](NodeView& node) -> Atom {
    node.Ignore({"output_size"});
    Tensor x = node.Input(0);
    for (int axis = 2; axis < x.rank(); ++axis) {
      const Expr to = node.shape()[axis];
      const std::optional<double> factor = GivenScale(node, axis - 2, x.rank() - 2);
      const Tensor places = Positions(node.builder(), to);
      const Tensor step = factor ? node.AsTensor(Atom::Float(1 / *factor), DType::kFloat32)
                                 : TensorOf(node.builder(), x.size(axis), DType::kFloat32) / to;
      const Tensor sources = node.builder().analyzer().CanProveEqual(to, x.size(axis) * 2)
                                 ? places / 2
                                 : ((places.As(DType::kFloat32) + shift) * step).As(DType::kInt64);
      x = x.Apply("take", {sources, Atom::Scalar(axis), Atom::String("clip")});
    }
    return x;
  };
}

Convert Blended(Resampling::Method method, bool is_antialiased) {
  return [=](NodeView& node) -> Atom {
    node.Ignore({"output_size"});
    const Tensor x = node.Input(0);
    const bool aligns_corners = node.Flag("align_corners");
    if (aligns_corners && is_antialiased) Fail("antialias with align_corners is not supported");
    const DType real = x.dtype() == DType::kFloat64 ? x.dtype() : DType::kFloat32;
    std::vector<Stretch> stretches;
    for (int axis = 2; axis < x.rank(); ++axis) {
      const Expr to = node.shape()[axis];
      const std::optional<double> factor = GivenScale(node, axis - 2, x.rank() - 2);
      const bool is_kept = node.builder().analyzer().CanProveEqual(to, x.size(axis));
      if (is_kept && (!factor || method == Resampling::Method::kLinear)) continue;
      const Tensor scale = factor ? node.AsTensor(Atom::Float(*factor), real)
                                  : TensorOf(node.builder(), to, real) / x.size(axis);
      stretches.push_back({axis, x.size(axis), to, {scale, std::nullopt}});
    }
    return Resample(
        x,
        {.method = method,
         .coordinates = aligns_corners ? Coordinates::kAlignCorners : Coordinates::kHalfPixel,
         .rounding = Rounding::kFloor,
         .cubic_slope = is_antialiased ? -0.5 : -0.75,
         .excludes_outside = is_antialiased,
         .is_antialiased = is_antialiased},
        stretches);
  };
}

}  // namespace

Converters ImageConverters() {
  using enum Resampling::Method;
  return {
      {{"convolution", "conv1d", "conv2d", "conv3d"}, Convolution(false)},
      {{"conv_transpose1d", "conv_transpose2d", "conv_transpose3d"}, Convolution(true)},
      {{"upsample_nearest1d", "upsample_nearest2d", "upsample_nearest3d"}, Nearest(0)},
      {{"_upsample_nearest_exact1d", "_upsample_nearest_exact2d", "_upsample_nearest_exact3d"},
       Nearest(0.5)},
      {{"upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d"},
       Blended(kLinear, false)},
      {{"upsample_bicubic2d"}, Blended(kCubic, false)},
      {{"_upsample_bilinear2d_aa"}, Blended(kLinear, true)},
      {{"_upsample_bicubic2d_aa"}, Blended(kCubic, true)},
  };
}

}  // namespace limber::compiler::torch
