// channels-last: a convolution works on images with their channels last, where it is a matrix
// product. The operators that follow it keep that order if they can, so a network's images are
// transposed only where it starts and ends.

#include <algorithm>
#include <span>
#include <utility>

#include "compiler/ir/graph/effects.h"
#include "compiler/ir/graph/traverse.h"
#include "compiler/ops/common/layout.h"
#include "compiler/ops/common/support.h"
#include "compiler/ops/nn/convolution.h"
#include "compiler/passes/common/cleanup.h"
#include "compiler/passes/common/kernel_from_operators.h"
#include "compiler/passes/passes.h"

namespace limber::compiler {
namespace {

// With fewer results at each place, vectors are better filled along a row of the image, unless that
// would have to be transposed first.
constexpr int64_t kFewestChannels = 3;

// `x`, whose axes are named by the letters of `from`, with them in the order of `to`.
Atom Reordered(Builder& builder, const Atom& x, const std::string& from, const std::string& to) {
  std::vector<int64_t> axes;
  for (const char letter : to) axes.push_back(static_cast<int64_t>(from.find(letter)));
  return from == to ? x : builder.Call("permute_dims", {x, Atom::Integers(axes)});
}

// Whether it is a reduction that keeps the axes which it names.
bool ReducesInPlace(const Binding& binding) {
  return binding.op->parameters.back().name == "keepdims" && binding.arguments.back().boolean() &&
         !binding.arguments[1].IsNone();
}

// Whether a transposed convolution is worth storing a patch of results for each place of its data.
// They must not be many times as large as the result, nor than the sums that make them are long.
bool PatchesPay(const ConvolutionCall& call) {
  constexpr int64_t kShortestSum = 3;
  constexpr int64_t kMostOverlaps = 64;
  const int64_t depth = call.inputs / call.groups;
  double overlaps = 1;
  for (const Window& window : call.windows) {
    if (window.Span().AsInteger() <= window.before + window.after) return false;  // Much is cut.
    overlaps *= static_cast<double>(window.taps->integer) / static_cast<double>(window.stride);
  }
  return IsWide(Widened(call.data.dtype())) && depth >= kShortestSum &&
         overlaps <= static_cast<double>(std::min(depth, kMostOverlaps));
}

class Mover {
 public:
  Mover(const Program& program, const Function& function)
      : overwritten_(OverwrittenVariables(program, function)) {}

  std::optional<Atom> Rewrite(Builder& builder, const Binding& binding) {
    bool follows_one = false;
    bool is_overwritten = overwritten_.contains(binding.variable);
    VisitUses(binding, [&](const Atom& leaf) {
      follows_one |= moved_.contains(leaf);
      is_overwritten |= overwritten_.contains(leaf);
    });
    const std::optional<ConvolutionCall> transposed = AsTransposedConvolution(binding);
    const std::optional<ConvolutionCall> convolution =
        transposed ? transposed : AsConvolution(binding);
    if (is_overwritten || !binding.op->element || !(convolution || follows_one))
      return std::nullopt;
    const int rank = binding.variable.type().dimensions ? binding.variable.rank() : 0;
    if (rank < 3 || rank > 5) return std::nullopt;
    first_ = ImageAxes(rank - 2);
    last_ = ChannelsLast(rank - 2);
    if (convolution && !HasPlainLayouts(*convolution)) return std::nullopt;
    const std::optional<Atom> result = transposed    ? Spread(builder, binding, *transposed)
                                       : convolution ? Convolve(builder, binding, *convolution)
                                                     : Follow(builder, binding);
    if (!result || (convolution && convolution->data_layout == last_)) return result;
    const Atom restored = Reordered(builder, *result, last_, first_);
    moved_.emplace(restored, *result);
    return restored;
  }

 private:
  Atom Moved(Builder& builder, const Atom& x) const {
    if (!x.type().IsTensor() || x.rank() == 0) return x;
    if (moved_.contains(x) && x.rank() == std::ssize(last_)) return moved_.at(x);
    Exprs shape = x.shape();
    shape.insert(shape.begin(), last_.size() - shape.size(), 1);
    return Reordered(builder, shape == x.shape() ? x : Reshape(builder, x, shape), first_, last_);
  }

  // An axis or a tuple of them, as it is numbered with the channels last.
  Atom MovedAxes(const Atom& axes) const {
    return MapLeaves(axes, [&](const Atom& axis) {
      const int rank = static_cast<int>(first_.size());
      return Atom::Scalar(last_.find(first_[NormalizeAxis(axis.integer(), rank)]));
    });
  }

  bool HasPlainLayouts(const ConvolutionCall& call) const {
    return call.weight.rank() == std::ssize(last_) &&
           (call.data_layout == first_ || call.data_layout == last_);
  }

  Atom MovedData(Builder& builder, const ConvolutionCall& call) const {
    return call.data_layout == last_ ? call.data : Moved(builder, call.data);
  }

  std::optional<Atom> Convolve(Builder& builder, const Binding& binding,
                               const ConvolutionCall& call) const {
    // With other groups, the channels that a vector of results needs would lie apart.
    const bool is_depthwise = call.groups == call.inputs && call.groups == call.outputs;
    if ((call.groups > 1 && !is_depthwise && !call.suits_products()) ||
        (call.outputs < kFewestChannels && !moved_.contains(call.data)) ||
        call.has_channels_last()) {
      return std::nullopt;
    }
    const std::string taps_first = TapsFirst(call.weight.rank() - 2);
    Atoms arguments = {MovedData(builder, call),
                       Reordered(builder, call.weight, call.weight_layout, taps_first)};
    arguments.insert(arguments.end(), binding.arguments.begin() + 2, binding.arguments.begin() + 6);
    arguments.insert(arguments.end(), {Atom::String(last_), Atom::String(taps_first), Atom(),
                                       binding.arguments.back()});
    return builder.Call(binding.op->name, arguments, {}, binding.variable.text());
  }

  // A transposed convolution: a product gives each place of the data its patch of results, and the
  // patches are then added where they overlap.
  std::optional<Atom> Spread(Builder& builder, const Binding& binding,
                             const ConvolutionCall& call) const {
    if (!PatchesPay(call)) return std::nullopt;
    const int64_t depth = call.inputs / call.groups;
    const Atom x = MovedData(builder, call);
    const Atom weight =
        Reordered(builder, call.weight, call.weight_layout, "I" + first_.substr(2) + "O");
    const Exprs patch(weight.shape().begin() + 1, weight.shape().end());
    Exprs rows = x.shape();
    rows.back() = call.groups;
    Exprs patches = rows;
    rows.insert(rows.end(), {1, depth});
    patches.insert(patches.end(), patch.begin(), patch.end());
    const Atom product =
        builder.Call("matmul", {Reshape(builder, x, rows),
                                Reshape(builder, weight, {call.groups, depth, Product(patch)}),
                                Atom::OfDType(Widened(x.dtype()))});
    Exprs shape = binding.variable.shape();
    if (call.data_layout == first_) std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
    const Atom sums = builder.Call(
        "overlap_add",
        {Reshape(builder, product, patches), Atom::Shape({shape.begin() + 1, shape.end() - 1}),
         binding.arguments[2], binding.arguments[3], binding.arguments[5]},
        {}, binding.variable.text());
    return Reshape(builder, Converted(builder, sums, binding.variable.dtype()), shape);
  }

  std::optional<Atom> Follow(Builder& builder, const Binding& binding) const {
    Atoms arguments = binding.arguments;
    const std::vector<Parameter>& parameters = binding.op->parameters;
    size_t images = arguments.size();  // How many of the first arguments hold them.
    const auto out_layout = std::ranges::find(parameters, "out_layout", &Parameter::name);
    if (out_layout != parameters.end() && out_layout[-1].name == "layout") {
      const auto layouts = arguments.begin() + (out_layout - parameters.begin() - 1);
      if (layouts[0].text() != first_ || !layouts[1].IsNone()) return std::nullopt;
      layouts[0] = Atom::String(last_);
    } else if (binding.Is("concat") && !arguments[1].IsNone()) {
      arguments[1] = MovedAxes(arguments[1]);
    } else if (binding.Is("strided_slice") || ReducesInPlace(binding)) {
      arguments[1] = MovedAxes(arguments[1]);
      images = 1;
    } else if (binding.Is("take") && arguments[1].rank() == 1 && !ChecksData(binding)) {
      arguments[2] = MovedAxes(arguments[2]);
      images = 1;
    } else if (binding.Is("nn.pad")) {
      Atoms widths = arguments[1].fields();
      std::rotate(widths.begin() + 2, widths.begin() + 4, widths.end());
      arguments[1] = Atom::Tuple(std::move(widths));
    } else if (!IsPointwise(binding)) {
      return std::nullopt;
    }
    for (Atom& argument : std::span(arguments).first(images)) {
      argument = MapLeaves(argument, [&](const Atom& leaf) { return Moved(builder, leaf); });
    }
    return builder.Call(binding.op->name, arguments, {}, binding.variable.text());
  }

  const AtomSet overwritten_;
  AtomMap<Atom> moved_;  // From an image to the same with its channels last.
  std::string first_;    // The two layouts, for the rank of the binding in hand.
  std::string last_;
};

}  // namespace

void MoveChannelsLast(Program& program) {
  for (Function& function : program.functions) {
    Mover mover(program, function);
    function = RewriteFunction(program, function, [&](Builder& builder, const Binding& binding) {
      return mover.Rewrite(builder, binding);
    });
    RemoveDeadBindings(function);
  }
}

}  // namespace limber::compiler
