// Reads a window's attributes, and works out its padding and its positions.

#include "compiler/frontend/onnx/converters/image/sliding.h"

#include <algorithm>

#include "compiler/frontend/onnx/converters/operands.h"
#include "compiler/ops/common/support.h"

namespace limber::compiler::onnx {
namespace {

// Some exporters write the default as an empty string.
AutoPad ReadAutoPad(NodeView& node) {
  if (node.String("auto_pad", "").empty()) return AutoPad::kNotSet;
  return ChoiceAttribute<AutoPad>(node, "auto_pad",
                                  {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

}  // namespace

Exprs SpatialSizes(const Atom& image) {
  if (image.rank() < 3) {
    Fail("expected a batch, channels and at least one more axis, but the rank is ", image.rank());
  }
  return {image.shape().begin() + 2, image.shape().end()};
}

Exprs ImageShape(const Expr& batch, const Expr& channels, Exprs sizes) {
  sizes.insert(sizes.begin(), {batch, channels});
  return sizes;
}

std::string ForRankOf(const Atom& image, const std::string& stem) {
  const size_t count = SpatialSizes(image).size();
  if (count > 3) Fail("at most 3 spatial axes are supported, but there are ", count);
  return absl::StrCat(stem, count, "d");
}

std::vector<int64_t> PerAxisAttribute(NodeView& node, const std::string& name, size_t count,
                                      int64_t lowest) {
  const std::optional<Atom> given = node.FindAttribute(name, Atom::Kind::kTuple);
  if (!given || given->fields().empty()) return std::vector(count, lowest);
  if (given->fields().size() != count) {
    Fail(name, " has ", given->fields().size(), " values, but needs ", count);
  }
  return PerAxis(*given, count, lowest, name.c_str());
}

Exprs KernelShape(NodeView& node, const Atom& image) {
  const std::optional<Atom> given = node.FindAttribute("kernel_shape", Atom::Kind::kTuple);
  if (!given || given->fields().empty()) Fail("the attribute kernel_shape is missing");
  const auto taps = PerAxisAttribute(node, "kernel_shape", SpatialSizes(image).size(), 1);
  return {taps.begin(), taps.end()};
}

Sliding::Sliding(NodeView& node, const Exprs& taps)
    : builder_(node.builder()), auto_pad_(ReadAutoPad(node)) {
  const size_t count = taps.size();
  const auto strides = PerAxisAttribute(node, "strides", count, 1);
  const auto dilations = PerAxisAttribute(node, "dilations", count, 1);
  const auto pads = PerAxisAttribute(node, "pads", 2 * count, 0);
  if (auto_pad_ != AutoPad::kNotSet && pads != std::vector<int64_t>(2 * count, 0)) {
    Fail("pads and auto_pad cannot both be given");
  }
  for (size_t i = 0; i < count; ++i) {
    builder_.Require(Less(0, taps[i]), "a window's size is {0}, but must be at least 1", taps[i]);
    windows_.push_back({taps[i], strides[i], dilations[i], 0, 0});
    margins_.push_back({pads[i], pads[count + i]});
  }
}

void Sliding::FitTo(const Exprs& sizes) {
  if (!keeps_size()) return;
  Exprs totals;
  for (size_t i = 0; i < windows_.size(); ++i) {
    const Window& window = windows_[i];
    const Expr total =
        window.Position(CeilDivide(sizes[i], window.stride) - 1, 0) + window.Span() - sizes[i];
    // Sizes stay simple through many layers only if no needless maximum enters them.
    if (window.taps.IsLiteral(1)) {
      totals.emplace_back(0);
    } else {
      totals.push_back(window.Span().AsInteger() >= window.stride ? total : Max(total, 0));
    }
  }
  SetTotalPadding(totals);
}

void Sliding::SetTotalPadding(const Exprs& totals) {
  const int64_t odd_one_before = auto_pad_ == AutoPad::kSameUpper ? 0 : 1;
  for (size_t i = 0; i < margins_.size(); ++i) {
    const Expr before = FloorDivide(Max(totals[i], 0) + odd_one_before, 2);
    margins_[i] = {builder_.analyzer().Simplify(before),
                   builder_.analyzer().Simplify(totals[i] - before)};
  }
}

bool Sliding::pads_separately() const {
  return std::ranges::any_of(margins_, [](const Margins& margins) {
    return margins.before.AsInteger().value_or(-1) < 0 ||
           margins.after.AsInteger().value_or(-1) < 0;
  });
}

Tensor Sliding::Grown(const Tensor& image, int64_t sign, const Expr& fill) const {
  if (!pads_separately()) return image;
  Exprs widths(4, Expr(0));
  for (const Margins& margins : margins_) {
    widths.insert(widths.end(), {margins.before * sign, margins.after * sign});
  }
  return image.Apply("nn.pad",
                     {Atom::Scalars(widths), Atom::String("constant"), Atom::Scalar(fill)});
}

Tensor Sliding::Padded(const Tensor& image, const Expr& fill) const {
  return Grown(image, 1, fill);
}

Tensor Sliding::Cropped(const Tensor& image) const { return Grown(image, -1, 0); }

Atom Sliding::strides() const {
  Exprs values;
  for (const Window& window : windows_) values.emplace_back(window.stride);
  return Atom::Scalars(values);
}

Atom Sliding::dilations() const {
  Exprs values;
  for (const Window& window : windows_) values.emplace_back(window.dilation);
  return Atom::Scalars(values);
}

Atom Sliding::padding() const {
  if (pads_separately()) return Atom::Integers({0});
  Exprs values;
  for (const Margins& margins : margins_) values.push_back(margins.before);
  for (const Margins& margins : margins_) values.push_back(margins.after);
  return Atom::Scalars(values);
}

Expr Sliding::Room(const Exprs& sizes, size_t axis) const {
  return sizes[axis] + margins_[axis].before + margins_[axis].after - windows_[axis].Span();
}

Exprs Sliding::Places(const Exprs& sizes) const {
  Exprs places;
  for (size_t i = 0; i < windows_.size(); ++i) {
    places.push_back(windows_[i].Places(sizes[i] + margins_[i].before + margins_[i].after));
  }
  return RequireSizes(builder_, places);
}

Tensor Sliding::TapPositions(const Exprs& places, int axis) const {
  const int count = static_cast<int>(windows_.size());
  const Window& window = windows_[axis];
  const Tensor tap = Positions(builder_, window.taps, axis, 2 * count);
  const Tensor place = Positions(builder_, places[axis], count + axis, 2 * count);
  return place * window.stride + tap * window.dilation - margins_[axis].before;
}

Footprint Sliding::Cover(const Exprs& sizes, const Exprs& places) const {
  std::vector<Tensor> positions;
  for (int axis = 0; axis < std::ssize(windows_); ++axis)
    positions.push_back(TapPositions(places, axis));
  return Footprint::Of(positions, sizes);
}

}  // namespace limber::compiler::onnx
