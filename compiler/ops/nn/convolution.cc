// Convolution, plain and transposed, over any number of spatial axes and in any layout.

#include "compiler/ops/nn/convolution.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "compiler/ops/common/layout.h"
#include "compiler/ops/common/support.h"
#include "compiler/ops/common/window.h"
#include "compiler/ops/families.h"

namespace limber::compiler {
namespace {

using Kind = Parameter::Kind;

enum class Direction : uint8_t { kForward, kTransposed };

const char* NameEnd(Direction direction) {
  return direction == Direction::kForward ? "d" : "d_transpose";
}

// A transposed convolution runs a forward one backwards, so the first logical axis of either's
// weight spans all the groups, and the second spans one.
std::string WeightAxes(int spatial_rank, Direction direction) {
  return (direction == Direction::kForward ? "OI" : "IO") + ImageAxes(spatial_rank).substr(2);
}

// One call. Shapes and indices here are logical: batch, channel, and then space.
class Convolution {
 public:
  Convolution(int spatial_rank, Direction direction, const Atoms& arguments)
      : is_transposed_(direction == Direction::kTransposed),
        data_(arguments[0]),
        weight_(arguments[1]),
        rest_(arguments.begin() + (is_transposed_ ? 5 : 4), arguments.end()),
        groups_(rest_[kGroups].integer()),
        data_layout_(rest_[kDataLayout].text(), ImageAxes(spatial_rank)),
        weight_layout_(rest_[kKernelLayout].text(), WeightAxes(spatial_rank, direction)),
        result_layout_(rest_[rest_[kOutLayout].IsNone() ? kDataLayout : kOutLayout].text(),
                       ImageAxes(spatial_rank)),
        data_shape_(data_layout_.LogicalShape(data_.shape())),
        weight_shape_(weight_layout_.LogicalShape(weight_.shape())),
        windows_(MakeWindows({weight_shape_.begin() + 2, weight_shape_.end()}, arguments[2],
                             arguments[3], rest_[kDilation])) {
    if (groups_ < 1) Fail("groups is ", groups_, ", but must be at least 1");
    if (is_transposed_) extra_ = PerAxis(arguments[4], spatial_rank, 0, "output_padding");
  }

  Type Infer(Builder& builder) const {
    if (rest_[kOutDType].IsNone()) RequireSameDType(data_, weight_);
    const DType dtype = DTypeOr(rest_[kOutDType], data_.dtype());
    if (dtype == DType::kBool) Fail("cannot sum products as bool");
    builder.Require(Equal(FloorModulo(weight_shape_[0], groups_), 0),
                    "the weight's {0} channels do not divide into {1} groups", weight_shape_[0],
                    groups_);
    builder.RequireEqual(data_shape_[1], InputsPerGroup() * groups_,
                         "the data must have as many channels as the weight takes");
    Exprs shape = {data_shape_[0], OutputsPerGroup() * groups_};
    for (size_t i = 0; i < windows_.size(); ++i) {
      const Window& window = windows_[i];
      const Expr& size = data_shape_[2 + i];
      shape.push_back(is_transposed_ ? (size - 1) * window.stride + window.Span() + extra_[i] -
                                           window.before - window.after
                                     : window.Places(size));
    }
    return Type::Tensor(dtype, result_layout_.Shape(builder, RequireSizes(builder, shape)));
  }

  Expr Compute(const Element& element) const {
    const Exprs index = result_layout_.LogicalIndex(element.index);
    const Expr channel = Symbol("c");
    const Expr group = groups_ == 1 ? Expr(0) : FloorDivide(index[1], OutputsPerGroup());
    Exprs data_index = {index[0], group * InputsPerGroup() + channel};
    Exprs weight_index = {index[1], channel};
    if (is_transposed_) weight_index = {data_index[1], index[1] - group * OutputsPerGroup()};
    Expr is_inside = Boolean(true);
    Exprs counters;
    for (size_t i = 0; i < windows_.size(); ++i) {
      counters.push_back(Terms(i).IsLiteral(1) ? 0 : Symbol("k"));
      const auto [position, tap, exists] = Source(i, index[2 + i], counters.back());
      data_index.push_back(position);
      weight_index.push_back(tap);
      is_inside = And(is_inside, exists);
    }

    const DType wide = Widened(*element.type.dtype);
    const Expr x = Cast(wide, element.read(data_, data_layout_.Index(data_index)));
    const Expr weight = Cast(wide, element.read(weight_, weight_layout_.Index(weight_index)));
    // Padding is zeros, which meet the weight. Where no window falls, there is no product at all.
    Expr total = is_transposed_ ? ValueOr(is_inside, x * weight, Integer(wide, 0))
                                : ValueOr(is_inside, x, Integer(wide, 0)) * weight;
    const bool channels_are_innermost = data_layout_.IsInnermost(1);
    if (channels_are_innermost) total = Reduce(ExprKind::kAdd, channel, InputsPerGroup(), total);
    for (size_t i = windows_.size(); i-- > 0;) {
      if (!Terms(i).IsLiteral(1)) total = Reduce(ExprKind::kAdd, counters[i], Terms(i), total);
    }
    if (!channels_are_innermost) total = Reduce(ExprKind::kAdd, channel, InputsPerGroup(), total);
    return Cast(*element.type.dtype, total);
  }

  std::optional<ConvolutionCall> AsCall(DType dtype) const {
    const auto is_positive = [](const Expr& size) { return size.AsInteger() > 0; };
    const bool keeps_layout =
        rest_[kOutLayout].IsNone() || rest_[kOutLayout].text() == rest_[kDataLayout].text();
    const bool is_uniform = data_.dtype() == weight_.dtype() &&
                            (dtype == data_.dtype() || dtype == Widened(data_.dtype()));
    if (!std::ranges::all_of(weight_shape_, is_positive) || !keeps_layout ||
        !(is_uniform || IsNarrowProduct(data_, weight_, dtype))) {
      return std::nullopt;
    }
    return ConvolutionCall{data_,
                           weight_,
                           dtype,
                           windows_,
                           groups_,
                           InputsPerGroup()->integer * groups_,
                           OutputsPerGroup()->integer * groups_,
                           rest_[kDataLayout].text(),
                           rest_[kKernelLayout].text()};
  }

 private:
  // The arguments after the padding.
  enum Rest : uint8_t { kDilation, kGroups, kDataLayout, kKernelLayout, kOutLayout, kOutDType };

  Expr ChannelsPerGroup(bool of_first_axis) const {
    return of_first_axis ? Simplify(FloorDivide(weight_shape_[0], groups_)) : weight_shape_[1];
  }
  Expr InputsPerGroup() const { return ChannelsPerGroup(is_transposed_); }
  Expr OutputsPerGroup() const { return ChannelsPerGroup(!is_transposed_); }

  // How many terms of a result's sum lie along `axis`.
  Expr Terms(size_t axis) const {
    return is_transposed_ ? windows_[axis].Overlaps() : windows_[axis].taps;
  }

  // Where in the data and the weight the term `counter` of the result at `place` comes from.
  Window::Overlap Source(size_t axis, const Expr& place, const Expr& counter) const {
    const Window& window = windows_[axis];
    const Expr& size = data_shape_[2 + axis];
    if (is_transposed_) return window.OverlapAt(place, counter, size);
    const Expr position = window.Position(place, counter);
    const bool is_padded = window.before > 0 || window.after > 0;
    return {position, counter, is_padded ? IsWithin(position, size) : Boolean(true)};
  }

  bool is_transposed_;
  Atom data_;
  Atom weight_;
  Atoms rest_;
  int64_t groups_;
  Layout data_layout_;
  Layout weight_layout_;
  Layout result_layout_;
  Exprs data_shape_;
  Exprs weight_shape_;
  std::vector<Window> windows_;
  std::vector<int64_t> extra_;  // output_padding.
};

Operator ConvolutionOperator(int spatial_rank, Direction direction) {
  const bool is_transposed = direction == Direction::kTransposed;
  std::vector<Parameter> parameters = {
      TensorParameter("data"),
      TensorParameter("weight"),
      PerAxisParameter("strides", spatial_rank, 1),
      PerAxisParameter("padding", spatial_rank, 0),
      PerAxisParameter("dilation", spatial_rank, 1),
      {"groups", Kind::kInteger, Atom::Scalar(1)},
      StringParameter("data_layout", ImageAxes(spatial_rank)),
      StringParameter("kernel_layout", WeightAxes(spatial_rank, direction)),
      OptionalParameter("out_layout", Kind::kString),
      OptionalParameter("out_dtype", Kind::kDType)};
  if (is_transposed) {
    parameters.insert(parameters.begin() + 4, PerAxisParameter("output_padding", spatial_rank, 0));
  }
  return {
      .name = absl::StrCat("nn.conv", spatial_rank, NameEnd(direction)),
      .summary = is_transposed ? "Adds up a copy of the weight for each element, a stride apart."
                               : "Slides the weight over the data, and sums the products.",
      .parameters = std::move(parameters),
      .infer =
          [=](Builder& builder, const Atoms& arguments) {
            return Convolution(spatial_rank, direction, arguments).Infer(builder);
          },
      .pattern = Pattern::kReduction,
      .element =
          [=](const Element& element) {
            return Convolution(spatial_rank, direction, element.arguments).Compute(element);
          },
  };
}

std::optional<ConvolutionCall> AsCall(const Binding& binding, Direction direction) {
  const std::string& name = binding.op->name;
  const std::string_view start = "nn.conv";
  if (!name.starts_with(start) || !name.ends_with(NameEnd(direction))) return std::nullopt;
  return Convolution(name[start.size()] - '0', direction, binding.arguments)
      .AsCall(binding.variable.dtype());
}

}  // namespace

std::string ChannelsLast(int spatial_rank) { return "N" + ImageAxes(spatial_rank).substr(2) + "C"; }
std::string TapsFirst(int spatial_rank) { return ImageAxes(spatial_rank).substr(2) + "IO"; }

bool ConvolutionCall::has_channels_last() const {
  const int rank = static_cast<int>(windows.size());
  return data_layout == ChannelsLast(rank) && weight_layout == TapsFirst(rank);
}

bool ConvolutionCall::suits_products() const {
  // With fewer channels in a group, a tile would be nearly all padding, or have little to sum.
  constexpr int64_t kFewestInGroup = 4;
  return IsWide(Widened(dtype)) &&
         (groups == 1 || std::min(inputs, outputs) / groups >= kFewestInGroup);
}

bool ConvolutionCall::suits_winograd() const {
  // With fewer, the transforms cost what the products save. With more, images are small, and the
  // time goes on reading weights, which this makes four times as large.
  constexpr int64_t kLeastChannels = 64;
  constexpr int64_t kMostChannels = 256;
  constexpr int64_t kWindow = 6;
  const auto is_plain = [](const Window& window) {
    return window.taps.IsLiteral(3) && window.stride == 1 && window.dilation == 1 &&
           window.before < kWindow;
  };
  const auto [fewest, most] = std::minmax(inputs, outputs);
  return windows.size() == 2 && groups == 1 && std::ranges::all_of(windows, is_plain) &&
         data.dtype() == DType::kFloat32 && fewest >= kLeastChannels && most <= kMostChannels;
}

std::optional<ConvolutionCall> AsConvolution(const Binding& binding) {
  return AsCall(binding, Direction::kForward);
}

std::optional<ConvolutionCall> AsTransposedConvolution(const Binding& binding) {
  return AsCall(binding, Direction::kTransposed);
}

Operators ConvolutionOperators() {
  Operators operators;
  for (const Direction direction : {Direction::kForward, Direction::kTransposed}) {
    for (const int rank : {1, 2, 3}) operators.push_back(ConvolutionOperator(rank, direction));
  }
  return operators;
}

}  // namespace limber::compiler
