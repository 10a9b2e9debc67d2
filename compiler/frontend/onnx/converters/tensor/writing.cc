// ONNX's operators that put elements in or around a tensor.

#include "compiler/frontend/onnx/converters/axes.h"
#include "compiler/frontend/onnx/converters/converter.h"
#include "compiler/ops/common/support.h"
#include "limber/value.h"
#include "vm/base/elements.h"

namespace limber::compiler::onnx {
namespace {

using Scatter = Atom (*)(NodeView&, const Atom& reduction);

Atom ScatterElements(NodeView& node, const Atom& reduction) {
  return node.Call("scatter_elements", {node.Input(0), node.Input(1), node.Input(2),
                                        Atom::Scalar(node.Int("axis", 0)), reduction});
}

Atom ScatterNd(NodeView& node, const Atom& reduction) {
  return node.Call("scatter_nd", {node.Input(0), node.Input(1), node.Input(2), reduction});
}

Convert WithReduction(Scatter scatter) {
  return [=](NodeView& node) {
    const std::string name = node.String("reduction", "none");
    Choice(Atom::String(name), "reduction", {"none", "add", "mul", "min", "max"});
    const Convert convert = [&](NodeView& view) {
      return scatter(view, Atom::String(name == "none" ? "update" : name));
    };
    return name == "add" || name == "mul" ? Wide(convert)(node) : convert(node);
  };
}

// For each axis, the width before it and the width after it.
Exprs PadWidths(NodeView& node, int rank) {
  const std::optional<Exprs> pads = node.Integers("pads", 11, 1);
  if (!pads) Fail("the pads are missing");
  const auto middle = pads->begin() + std::ssize(*pads) / 2;
  const ChosenAxes axes(node.builder(),
                        node.HasInput(3) ? node.InputIntegers(3) : AxisRange(0, rank).scalars(),
                        rank);
  const Exprs before = axes.Spread({pads->begin(), middle}, 0);
  const Exprs after = axes.Spread({middle, pads->end()}, 0);
  Exprs widths;
  for (int axis = 0; axis < rank; ++axis) widths.insert(widths.end(), {before[axis], after[axis]});
  return widths;
}

Atom PadWithValue(NodeView& node, const Atom& x, const Atom& widths) {
  const auto pad = [&](const Atom& tensor, const Atom& value) {
    return node.Call("nn.pad", {tensor, widths, Atom::String("constant"), value});
  };
  if (node.opset() < 11) return pad(x, Atom::Float(node.Float("value", 0)));
  if (!node.HasInput(2)) return pad(x, Atom::Scalar(0));
  const Atom& given = node.Input(2);
  const Atom value = Reshape(node.builder(), given, {});
  if (given.IsConstant() && given.dtype() == x.dtype() && IsFloat(x.dtype()))
    return pad(x, Atom::Float(LoadReal(given.dtype(), given.tensor().data(), 0)));
  const Atom is_inside =
      pad(node.Call("ones_like", {x, Atom::OfDType(DType::kBool)}), Atom::Scalar(0));
  return node.Call("where", {is_inside, pad(x, Atom::Scalar(0)), value});
}

Atom Pad(NodeView& node) {
  const Atom& x = node.Input(0);
  const Exprs widths = PadWidths(node, x.rank());
  const int mode = Choice(Atom::String(node.String("mode", "constant")), "mode",
                          {"constant", "reflect", "edge", "wrap"});
  if (mode == 0) return PadWithValue(node, x, Atom::Scalars(widths));
  if (node.HasInput(2)) node.Input(2);  // Only the constant mode has a use for the value.
  node.Ignore("value");
  // What a negative width drops is not there to be copied.
  Exprs dropped;
  Exprs added;
  for (const Expr& width : widths) {
    dropped.push_back(Simplify(Min(width, 0)));
    added.push_back(Simplify(Max(width, 0)));
  }
  constexpr const char* kModes[] = {"constant", "reflect", "replicate", "circular"};
  const Atom kept = node.Call("nn.pad", {x, Atom::Scalars(dropped)});
  return node.Call("nn.pad", {kept, Atom::Scalars(added), Atom::String(kModes[mode])});
}

Atom OneHot(NodeView& node) {
  Builder& builder = node.builder();
  const Atom given = Converted(builder, node.Input(0), DType::kInt64);
  const int axis = NormalizeAxis(node.Int("axis", -1), given.rank() + 1);
  const Expr depth =
      node.IntegersOf(Converted(builder, Reshape(builder, node.Input(1), {}), DType::kInt64))[0];
  Exprs shape = given.shape();
  shape.insert(shape.begin() + axis, RequireSizes(builder, {depth})[0]);
  const Atom indices = node.Call("expand_dims", {given, Atom::Scalar(axis)});
  const Atom positions = PositionsAlong(builder, shape, axis);
  Atom is_on = node.Call("equal", {indices, positions});
  if (node.opset() >= 11) {
    const Atom from_end =
        node.Call("subtract", {positions, ScalarTensor(builder, depth, DType::kInt64)});
    is_on = node.Call("logical_or", {is_on, node.Call("equal", {indices, from_end})});
  }
  const Atom values = Reshape(builder, node.Input(2), {2});
  const auto value = [&](int64_t index) {
    return node.Call("take", {values, Atom::Constant(Expr(index)), Atom::Scalar(0)});
  };
  return node.Call("where", {is_on, value(1), value(0)});
}

}  // namespace

Converters WritingConverters() {
  return {{"Scatter", WithReduction(ScatterElements)},
          {"ScatterElements", WithReduction(ScatterElements)},
          {"ScatterND", WithReduction(ScatterNd)},
          {"Pad", Pad},
          {"OneHot", OneHot}};
}

}  // namespace limber::compiler::onnx
