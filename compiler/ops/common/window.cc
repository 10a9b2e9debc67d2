// The geometry of a sliding window, and the checks on its attributes.

#include "compiler/ops/common/window.h"

#include <limits>
#include <utility>

#include "compiler/ops/common/support.h"

namespace limber::compiler {

// Without a dilation, only one tap in each stride can fall on a given position.
Expr Window::Overlaps() const { return dilation == 1 ? CeilDivide(taps, stride) : taps; }

Window::Overlap Window::OverlapAt(const Expr& position, const Expr& counter,
                                  const Expr& places) const {
  if (dilation == 1) {
    const Expr place = FloorDivide(position + before, stride) - counter;
    const Expr tap = FloorModulo(position + before, stride) + counter * stride;
    const bool fills_strides = FloorModulo(taps, stride).IsLiteral(0);
    return {place, tap,
            And(IsWithin(place, places), fills_strides ? Boolean(true) : Less(tap, taps))};
  }
  const Expr distance = position - Position(0, counter);
  const Expr place = FloorDivide(distance, stride);
  return {place, counter, And(IsWithin(place, places), Equal(FloorModulo(distance, stride), 0))};
}

std::vector<Window> MakeWindows(const Exprs& taps, const Atom& strides, const Atom& padding,
                                const Atom& dilation) {
  const size_t count = taps.size();
  const auto steps = PerAxis(strides, count, 1, "strides");
  const auto gaps = PerAxis(dilation, count, 1, "dilation");
  const auto pads =
      PerAxis(padding, padding.fields().size() == count ? count : 2 * count, 0, "padding");
  std::vector<Window> windows;
  for (size_t i = 0; i < count; ++i) {
    windows.push_back({taps[i], steps[i], gaps[i], pads[i], pads[pads.size() - count + i]});
  }
  return windows;
}

std::vector<int64_t> PerAxis(const Atom& values, size_t count, int64_t lowest, const char* name) {
  // Then no product of two of them overflows.
  constexpr int64_t kHighest = std::numeric_limits<int32_t>::max();
  std::vector<int64_t> numbers = values.integers();
  if (numbers.size() == 1) numbers.resize(count, numbers.front());
  if (numbers.size() != count) Fail(name, " has ", numbers.size(), " values, but needs ", count);
  for (const int64_t number : numbers) {
    if (number >= lowest && number <= kHighest) continue;
    Fail(name, " has the value ", number, ", but must be from ", lowest, " to ", kHighest);
  }
  return numbers;
}

Parameter PerAxisParameter(std::string name, int count, int64_t default_value) {
  return {std::move(name), Parameter::Kind::kIntegers,
          Atom::Integers(std::vector(count, default_value))};
}

}  // namespace limber::compiler
