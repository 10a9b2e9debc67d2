// Pooling: the greatest element or the mean of each window, over any number of spatial axes.

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "compiler/ops/common/layout.h"
#include "compiler/ops/common/support.h"
#include "compiler/ops/common/window.h"
#include "compiler/ops/families.h"

namespace limber::compiler {
namespace {

using Kind = Parameter::Kind;

// What one element of the result reads along one axis.
struct Taps {
  Expr extent;     // Of the tap's variable.
  Expr position;   // In the data.
  Expr is_inside;  // Whether the tap is read.
  Expr count;      // What a mean divides by.
};

// One spatial axis of a pooling.
struct PooledAxis {
  Expr result_size;
  std::function<Taps(const Expr& place, const Expr& tap)> taps;
};

// From a call's arguments and the data's spatial sizes.
using AxesRule = std::vector<PooledAxis> (*)(const Atoms&, const Exprs&);

// How many taps of the window at `place` fall from `begin` to below `end`.
Expr TapsBetween(const Window& window, const Expr& place, const Expr& begin, const Expr& end) {
  const auto first_from = [&](const Expr& position) {
    return CeilDivide(position - window.Position(place, 0), window.dilation);
  };
  return Max(Min(first_from(end), window.taps) - Max(first_from(begin), 0), 1);
}

// The last window may hang over the padding, but is dropped if it starts past the data.
Expr PlacesRoundedUp(const Window& window, const Expr& size) {
  Expr places = window.Places(size + window.stride - 1);
  if (window.after + window.stride <= window.Span().AsInteger()) return places;
  return Max(places - 1, Min(places, CeilDivide(size + window.before, window.stride)));
}

// Whether an image that is not empty can be shorter than the window, by less than a stride.
bool CanOverhang(const Window& window) {
  return window.stride > 1 && window.before + 1 + window.after < window.Span().AsInteger();
}

Expr PlacesRoundedTowardZero(const Window& window, const Expr& size) {
  return (size + window.before + window.after - window.Span()) / window.stride + 1;
}

std::vector<PooledAxis> SlidingAxes(const Atoms& arguments, const Exprs& sizes) {
  const std::vector<int64_t> pool = PerAxis(arguments[1], sizes.size(), 1, "pool_size");
  const std::vector<Window> windows =
      MakeWindows({pool.begin(), pool.end()}, arguments[2], arguments[3], arguments[4]);
  const bool rounds_up = arguments[5].boolean();
  const bool counts_padding = arguments[6].boolean();
  std::vector<PooledAxis> axes;
  for (size_t i = 0; i < sizes.size(); ++i) {
    const bool overhangs = arguments.back().boolean() && CanOverhang(windows[i]);
    const auto taps = [=, window = windows[i], size = sizes[i]](const Expr& place,
                                                                const Expr& tap) -> Taps {
      const Expr position = window.Position(place, tap);
      if (!rounds_up && window.before == 0 && window.after == 0) {
        if (!overhangs) return {window.taps, position, Boolean(true), window.taps};
        // A window that overhangs is the only one, so these are the same for a whole row.
        return {window.taps, position, Less(window.Position(0, tap), size),
                TapsBetween(window, 0, 0, size)};
      }
      return {window.taps, position, IsWithin(position, size),
              counts_padding ? TapsBetween(window, place, -window.before, size + window.after)
                             : TapsBetween(window, place, 0, size)};
    };
    const Expr places = rounds_up   ? PlacesRoundedUp(windows[i], sizes[i])
                        : overhangs ? PlacesRoundedTowardZero(windows[i], sizes[i])
                                    : windows[i].Places(sizes[i]);
    axes.push_back({places, taps});
  }
  return axes;
}

std::vector<PooledAxis> AdaptiveAxes(const Atoms& arguments, const Exprs& sizes) {
  Exprs wanted = sizes;
  if (!arguments[1].IsNone()) {
    const std::vector<int64_t> given = PerAxis(arguments[1], sizes.size(), 0, "output_size");
    wanted.assign(given.begin(), given.end());
  }
  std::vector<PooledAxis> axes;
  for (size_t i = 0; i < sizes.size(); ++i) {
    const auto taps = [size = sizes[i], places = wanted[i]](const Expr& place,
                                                            const Expr& tap) -> Taps {
      if (size == places || places.IsLiteral(0)) return {1, place + tap, Boolean(true), 1};
      const Expr length = Simplify(CeilDivide(size, places));
      if (Simplify(length * places - size).IsLiteral(0)) {
        return {length, place * length + tap, Boolean(true), length};
      }
      // The windows differ in length, but schedules need one extent for them all.
      const Expr begin = FloorDivide(place * size, places);
      const Expr count = CeilDivide((place + 1) * size, places) - begin;
      return {length + 1, begin + tap, Less(tap, count), count};
    };
    axes.push_back({wanted[i], taps});
  }
  return axes;
}

class Pooling {
 public:
  // The two arguments from `layouts` on are those of the data and the result.
  Pooling(int spatial_rank, AxesRule rule, const Atoms& arguments, size_t layouts)
      : data_(arguments[0]),
        data_layout_(arguments[layouts].text(), ImageAxes(spatial_rank)),
        result_layout_(arguments[arguments[layouts + 1].IsNone() ? layouts : layouts + 1].text(),
                       ImageAxes(spatial_rank)),
        shape_(data_layout_.LogicalShape(data_.shape())),
        axes_(rule(arguments, {shape_.begin() + 2, shape_.end()})) {}

  Type Infer(Builder& builder, ExprKind combiner) const {
    if (combiner == ExprKind::kAdd && data_.dtype() == DType::kBool) Fail("bools have no mean");
    Exprs shape = {shape_[0], shape_[1]};
    for (const PooledAxis& axis : axes_) shape.push_back(axis.result_size);
    return Type::Tensor(data_.dtype(), result_layout_.Shape(builder, RequireSizes(builder, shape)));
  }

  Expr Compute(const Element& element, ExprKind combiner) const {
    Exprs index = result_layout_.LogicalIndex(element.index);
    std::vector<std::pair<Expr, Expr>> loops;
    Expr is_inside = Boolean(true);
    Expr count = 1;
    for (size_t i = 0; i < axes_.size(); ++i) {
      const Expr tap = Symbol("k");
      const Taps taps = axes_[i].taps(index[2 + i], tap);
      loops.emplace(loops.begin(), tap, Simplify(taps.extent));
      index[2 + i] = taps.position;
      is_inside = And(is_inside, taps.is_inside);
      count = count * Simplify(taps.count);
    }
    const bool is_mean = combiner == ExprKind::kAdd;
    const DType wide = is_mean ? MeanDType(data_.dtype()) : Widened(data_.dtype());
    Expr total = ValueOr(is_inside, Cast(wide, element.read(data_, data_layout_.Index(index))),
                         Identity(combiner, wide));
    for (const auto& [tap, extent] : loops) total = Reduce(combiner, tap, extent, total);
    return Cast(data_.dtype(), is_mean ? total / Cast(wide, count) : total);
  }

 private:
  Atom data_;
  Layout data_layout_;
  Layout result_layout_;
  Exprs shape_;
  std::vector<PooledAxis> axes_;
};

Operator PoolingOperator(const char* stem, std::string summary, int spatial_rank, ExprKind combiner,
                         AxesRule rule, std::vector<Parameter> parameters) {
  parameters.insert(parameters.begin(), TensorParameter("data"));
  const size_t layouts = parameters.size();
  parameters.push_back(StringParameter("layout", ImageAxes(spatial_rank)));
  parameters.push_back(OptionalParameter("out_layout", Kind::kString));
  if (rule == SlidingAxes) parameters.push_back({"overhang", Kind::kBool, Atom::Bool(false)});
  return {
      .name = absl::StrCat(stem, spatial_rank, "d"),
      .summary = std::move(summary),
      .parameters = std::move(parameters),
      .infer =
          [=](Builder& builder, const Atoms& arguments) {
            return Pooling(spatial_rank, rule, arguments, layouts).Infer(builder, combiner);
          },
      .pattern = Pattern::kReduction,
      .element =
          [=](const Element& element) {
            return Pooling(spatial_rank, rule, element.arguments, layouts)
                .Compute(element, combiner);
          },
  };
}

std::vector<Parameter> SlidingParameters(int spatial_rank, bool counts_padding) {
  return {PerAxisParameter("pool_size", spatial_rank, 1),
          PerAxisParameter("strides", spatial_rank, 1),
          PerAxisParameter("padding", spatial_rank, 0),
          PerAxisParameter("dilation", spatial_rank, 1),
          {"ceil_mode", Kind::kBool, Atom::Bool(false)},
          {"count_include_pad", Kind::kBool, Atom::Bool(counts_padding)}};
}

}  // namespace

Operators PoolingOperators() {
  Operators operators;
  for (const int rank : {1, 2, 3}) {
    operators.push_back(PoolingOperator("nn.max_pool", "The greatest element of each window.", rank,
                                        ExprKind::kMax, SlidingAxes,
                                        SlidingParameters(rank, false)));
    // The uneven default is Relax's.
    operators.push_back(PoolingOperator("nn.avg_pool", "The mean of each window.", rank,
                                        ExprKind::kAdd, SlidingAxes,
                                        SlidingParameters(rank, rank != 2)));
    operators.push_back(PoolingOperator(
        "nn.adaptive_avg_pool", "The means of output_size windows that cover the data.", rank,
        ExprKind::kAdd, AdaptiveAxes, {OptionalParameter("output_size", Kind::kIntegers)}));
  }
  return operators;
}

}  // namespace limber::compiler
