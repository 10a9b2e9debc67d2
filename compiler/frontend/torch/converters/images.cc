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

// How far apart the results lie in the data. In a small picture, PyTorch takes a factor that keeps
// or doubles a size for exactly 1 or 2.
Tensor NearestStep(NodeView& node, int axis, std::optional<double> factor, bool rounds_factor) {
  constexpr int kLargestSmallPicture = 128;  // Its height plus its width.
  const Exprs shape = node.shape();
  const Expr from = node.Input(0).size(axis);
  const Tensor ratio = TensorOf(node.builder(), from, DType::kFloat32) / shape[axis];
  if (!factor) return ratio;
  const Tensor given = node.AsTensor(Atom::Float(1 / *factor), DType::kFloat32);
  if (!rounds_factor || shape.size() != 4) return given;
  const Expr is_rounded = And(LessEqual(shape[2] + shape[3], kLargestSmallPicture),
                              Or(Equal(shape[axis], from), Equal(shape[axis], 2 * from)));
  return Where(TensorOf(node.builder(), is_rounded, DType::kBool), ratio, given);
}

// PyTorch finds the nearest element in float32, and so does this.
Convert Nearest(double shift) {
  return [=](NodeView& node) -> Atom {
    node.Ignore({"output_size"});
    Tensor x = node.Input(0);
    for (int axis = 2; axis < x.rank(); ++axis) {
      const std::optional<double> factor = GivenScale(node, axis - 2, x.rank() - 2);
      const Tensor places = Positions(node.builder(), node.shape()[axis]);
      const Tensor sources = factor == 2 ? places / 2
                                         : (places.As(DType::kFloat32) + shift) *
                                               NearestStep(node, axis, factor, shift == 0);
      x = x.Apply("take", {sources.As(DType::kInt64), Atom::Scalar(axis), Atom::String("clip")});
    }
    return x;
  };
}

Convert Blended(Resampling::Method method, bool is_antialiased) {
  return [=](NodeView& node) -> Atom {
    node.Ignore({"output_size"});
    Tensor x = node.Input(0);
    const bool aligns_corners = node.Flag("align_corners");
    if (aligns_corners && is_antialiased) Fail("antialias with align_corners is not supported");
    const Resampling how = {
        .method = method,
        .coordinates = aligns_corners ? Coordinates::kAlignCorners : Coordinates::kHalfPixel,
        .rounding = Rounding::kFloor,
        .cubic_slope = is_antialiased ? -0.5 : -0.75,
        .excludes_outside = is_antialiased,
        .is_antialiased = is_antialiased};
    const DType real = x.dtype() == DType::kFloat64 ? x.dtype() : DType::kFloat32;
    if (IsFloat(x.dtype())) x = x.Wide();
    // As in PyTorch, the last axis is first, and bytes are rounded after each.
    for (int axis = x.rank() - 1; axis >= 2; --axis) {
      const Expr from = x.size(axis);
      const Expr to = node.shape()[axis];
      const std::optional<double> factor = GivenScale(node, axis - 2, x.rank() - 2);
      if (!factor && node.builder().analyzer().CanProveEqual(to, from)) continue;
      Tensor scale = factor ? node.AsTensor(Atom::Float(*factor), real)
                            : TensorOf(node.builder(), to, real) / from;
      // There, a linear filter ignores a factor that keeps the size.
      if (factor && *factor < 2 && method == Resampling::Method::kLinear)
        scale = scale.Except(TensorOf(node.builder(), Equal(to, from), DType::kBool), 1);
      x = Resample(x, how, {{axis, from, to, {scale, std::nullopt}}});
    }
    return x;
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
