// Builds the loops of operators' bodies.

#include "compiler/ops/common/loops.h"

#include <string>
#include <utility>

namespace limber::compiler {

Exprs Counters(const Exprs& shape) {
  Exprs counters;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    counters.push_back(Symbol("i" + std::to_string(axis)));
  }
  return counters;
}

Axes AxesOver(const Exprs& counters, const Exprs& shape) {
  Axes axes;
  for (size_t axis = 0; axis < shape.size(); ++axis) axes.push_back({counters[axis], shape[axis]});
  return axes;
}

Axis Extract(Axes& axes, int position) {
  Axis axis = axes[position];
  axes.erase(axes.begin() + position);
  return axis;
}

Body ForEach(const Axes& axes, Body body) {
  for (size_t i = axes.size(); i-- > 0;) {
    body = {{For{axes[i].variable, axes[i].extent, std::move(body)}}};
  }
  return axes.size() > 1 ? Guarded(IsNonEmpty(axes), std::move(body)) : body;
}

}  // namespace limber::compiler
