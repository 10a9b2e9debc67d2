// ONNX's Resize and Upsample: reads their attributes, and works out each axis's new size.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/frontend/onnx/converters/operands.h"
#include "compiler/ops/common/resample.h"
#include "compiler/ops/common/support.h"
#include "limber/value.h"
#include "vm/base/elements.h"

namespace limber::compiler::onnx {
namespace {

// Scales and coordinates are float32 whatever the data, as in ONNX Runtime. The nearest element is
// found in integers wherever the scale is a ratio of them.
constexpr DType kCoordinateDType = DType::kFloat32;

using Method = Resampling::Method;
enum class AspectRatio : uint8_t { kStretch, kNotLarger, kNotSmaller };

constexpr double kLargestScale = 1 << 20;

// A small multiple of 1/64 is taken as a ratio. Any other float stands for some decimal fraction.
Factor KnownFactor(Builder& builder, double value) {
  constexpr int64_t kDenominator = 64;
  Factor factor = {Tensor(builder, Atom::Constant(Real(kCoordinateDType, value))), value};
  const double steps = value * kDenominator;
  if (value > 0 && value <= kLargestScale && steps == std::floor(steps)) {
    const auto numerator = static_cast<int64_t>(steps);
    const int64_t common = std::gcd(numerator, kDenominator);
    factor.ratio = {numerator / common, kDenominator / common};
  }
  return factor;
}

void RequireCount(size_t given, size_t count, const char* name) {
  if (given != count) Fail(name, " has ", given, " values, but needs ", count);
}

std::vector<Factor> ReadFactors(NodeView& node, int position, size_t count, const char* name) {
  Builder& builder = node.builder();
  const Atom vector = InputOfRank(node, position, 1);
  RequireFloat(vector);
  builder.RequireEqual(vector.shape()[0], count, absl::StrCat(name, " has the wrong length"));
  // Exporters join constant ones, for the batch and the channels, to the scales that matter.
  const Binding* binding = builder.FindBinding(vector);
  const bool is_joined = binding != nullptr && binding->Is("concat");
  std::vector<std::optional<double>> known;
  for (const Atom& part : is_joined ? binding->arguments[0].fields() : Atoms{vector}) {
    if (!part.IsConstant()) break;
    for (int64_t i = 0; i < part.tensor().element_count(); ++i) {
      known.emplace_back(LoadReal(part.dtype(), part.tensor().data(), i));
    }
  }
  known.resize(count);
  std::vector<Factor> factors;
  for (int64_t i = 0; i < std::ssize(known); ++i) {
    factors.push_back(known[i]
                          ? KnownFactor(builder, *known[i])
                          : Factor{TensorInput(node, position).At(0, i).As(kCoordinateDType), {}});
  }
  return factors;
}

// floor(size * scale). It stays symbolic for the scales that make the product exact.
Expr ScaledSize(const Expr& size, const Factor& scale) {
  if (scale.ratio) return FloorDivide(size * scale.ratio->numerator, scale.ratio->denominator);
  if (scale.known) {
    if (!(*scale.known > 0 && *scale.known <= kLargestScale)) {
      Fail("a scale is ", *scale.known, ", but must be above 0 and at most ", kLargestScale);
    }
    if (const std::optional<int64_t> literal = size.AsInteger()) {
      const float product = static_cast<float>(*literal) * static_cast<float>(*scale.known);
      return static_cast<int64_t>(std::min(product, static_cast<float>(kBeyondAnySize)));
    }
  }
  return (scale.tensor * size).Apply("floor").AsSize();
}

std::vector<Stretch> ByScales(const Atom& x, const std::vector<int>& axes,
                              const std::vector<Factor>& scales) {
  std::vector<Stretch> stretches;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Expr& from = x.shape()[axes[i]];
    stretches.push_back({axes[i], from, ScaledSize(from, scales[i]), scales[i]});
  }
  return stretches;
}

std::vector<Stretch> BySizes(const Tensor& x, const std::vector<int>& axes, const Exprs& given) {
  Builder& builder = x.builder();
  RequireCount(given.size(), axes.size(), "sizes");
  const Exprs sizes = RequireSizes(builder, given);
  std::vector<Stretch> stretches;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Expr& from = x.shape()[axes[i]];
    const Factor scale =
        builder.analyzer().CanProveEqual(from, sizes[i])
            ? KnownFactor(builder, 1)
            : Factor{
                  TensorOf(builder, sizes[i], kCoordinateDType) / from, {}, Ratio{sizes[i], from}};
    stretches.push_back({axes[i], from, sizes[i], scale});
  }
  return stretches;
}

// Gives every axis the least of the scales, or the greatest.
std::vector<Stretch> WithOneScale(const std::vector<Stretch>& stretches, bool takes_least) {
  std::vector<Stretch> uniform;
  for (Stretch stretch : stretches) {
    Tensor scale = stretch.scale.tensor;
    Ratio ratio = *stretches[0].scale.ratio;
    for (const Stretch& other : stretches) {
      const Expr rounded =
          FloorDivide(2 * other.to * stretch.from + other.from, Max(2 * other.from, 1));
      stretch.to = takes_least ? Min(stretch.to, rounded) : Max(stretch.to, rounded);
      scale = takes_least ? scale.AtMost(other.scale.tensor) : scale.AtLeast(other.scale.tensor);
      const Expr gain = other.to * ratio.denominator - ratio.numerator * other.from;
      const Expr is_chosen = Simplify(takes_least ? Less(gain, 0) : Less(0, gain));
      ratio = {Select(is_chosen, other.to, ratio.numerator),
               Select(is_chosen, other.from, ratio.denominator)};
    }
    stretch.to = Simplify(stretch.to);
    stretch.scale = {scale, std::nullopt, ratio};
    uniform.push_back(stretch);
  }
  return uniform;
}

// Also Resize in opset 10.
Atom Upsample(NodeView& node) {
  const Tensor x = TensorInput(node, 0);
  const Resampling how = {.method = ChoiceAttribute<Method>(node, "mode", {"nearest", "linear"}),
                          .coordinates = Coordinates::kAsymmetric,
                          .rounding = Rounding::kCeilIfShrinking};
  std::vector<Factor> scales;
  if (node.opset() >= 9) {
    scales = ReadFactors(node, 1, x.rank(), "scales");
  } else {
    const Atom given = node.FindAttribute("scales", Atom::Kind::kTuple).value_or(Atom::Tuple({}));
    RequireCount(given.fields().size(), x.rank(), "scales");
    for (const Atom& scale : given.fields()) {
      scales.push_back(KnownFactor(node.builder(), scale.real()));
    }
  }
  return Resample(x, how, ByScales(x, NormalizeAxes(Atom(), x.rank()), scales));
}

// An empty tensor also leaves an input out.
bool IsGiven(NodeView& node, int position) {
  return node.HasInput(position) && !Product(node.Input(position).shape()).IsLiteral(0);
}

std::vector<Stretch> ReadStretches(NodeView& node, const Tensor& x) {
  const Atom given = node.FindAttribute("axes", Atom::Kind::kTuple).value_or(Atom::Tuple({}));
  const std::vector<int> axes = NormalizeAxes(given.fields().empty() ? Atom() : given, x.rank());
  const auto policy = ChoiceAttribute<AspectRatio>(node, "keep_aspect_ratio_policy",
                                                   {"stretch", "not_larger", "not_smaller"});
  if (IsGiven(node, 2) == IsGiven(node, 3)) Fail("exactly one of scales and sizes must be given");
  if (IsGiven(node, 2)) return ByScales(x, axes, ReadFactors(node, 2, axes.size(), "scales"));
  const std::vector<Stretch> stretches = BySizes(x, axes, node.InputSizes(3));
  if (policy == AspectRatio::kStretch) return stretches;
  return WithOneScale(stretches, policy == AspectRatio::kNotLarger);
}

Atom Resize(NodeView& node) {
  if (node.opset() < 11) return Upsample(node);
  const Tensor x = TensorInput(node, 0);
  const Resampling how = {
      .method = ChoiceAttribute<Method>(node, "mode", {"nearest", "linear", "cubic"}),
      .coordinates = ChoiceAttribute<Coordinates>(
          node, "coordinate_transformation_mode",
          {"half_pixel", "align_corners", "asymmetric", "pytorch_half_pixel",
           "tf_half_pixel_for_nn", "tf_crop_and_resize", "half_pixel_symmetric"}),
      .rounding = ChoiceAttribute<Rounding>(
          node, "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
      .cubic_slope = node.Float("cubic_coeff_a", -0.75),
      .excludes_outside = node.Flag("exclude_outside", false),
      .is_antialiased = node.Flag("antialias", false),
      .extrapolation = node.Float("extrapolation_value", 0)};
  std::vector<Stretch> stretches = ReadStretches(node, x);
  const bool has_region = IsGiven(node, 1);  // It bears on nothing but a crop.
  if (how.coordinates == Coordinates::kCrop) {
    if (!has_region) Fail("tf_crop_and_resize needs the input roi");
    const size_t count = stretches.size();
    const std::vector<Factor> bounds = ReadFactors(node, 1, 2 * count, "roi");
    for (size_t i = 0; i < count; ++i) stretches[i].region = {bounds[i], bounds[count + i]};
  }
  return Resample(x, how, stretches);
}

}  // namespace

Converters ResizeConverters() { return {{"Resize", Resize}, {"Upsample", Upsample}}; }

}  // namespace limber::compiler::onnx
