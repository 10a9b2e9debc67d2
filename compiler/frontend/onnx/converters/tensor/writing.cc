// ONNX's operators that put elements in or around a tensor.

#include "compiler/frontend/onnx/converters/axes.h"
#include "compiler/frontend/onnx/converters/operands.h"
#include "compiler/ops/common/support.h"
#include "limber/value.h"
#include "vm/base/elements.h"

namespace limber::compiler::onnx {
namespace {

// It writes `updates` into `data`, at the node's indices.
using Scatter = Tensor (*)(NodeView&, const Tensor& data, const Tensor& updates,
                           const std::string& reduction);

Tensor ScatterElements(NodeView& node, const Tensor& data, const Tensor& updates,
                       const std::string& reduction) {
  return data.Apply("scatter_elements", {node.Input(1), updates, Atom::Scalar(node.Int("axis", 0)),
                                         Atom::String(reduction)});
}

Tensor ScatterNd(NodeView& node, const Tensor& data, const Tensor& updates,
                 const std::string& reduction) {
  return data.Apply("scatter_nd", {node.Input(1), updates, Atom::String(reduction)});
}

// Of each element and all its updates. No sum can overflow, since each term is divided first.
Tensor ScatterMean(NodeView& node, Scatter scatter) {
  const DType dtype = node.Input(0).dtype();
  if (dtype == DType::kBool) Fail("bools have no mean");
  const DType wide = IsFloat(dtype)            ? DType::kFloat64
                     : dtype == DType::kUInt64 ? dtype
                                               : DType::kInt64;
  const Tensor data = TensorInput(node, 0).As(wide);
  const Tensor updates = TensorInput(node, 2).As(wide);
  const Tensor counts = scatter(node, data.Filled(1), updates.Filled(1), "add");
  const Tensor divisors =
      counts.Apply(scatter == ScatterNd ? "gather_nd" : "gather_elements",
                   {node.Input(1), Atom::Scalar(scatter == ScatterNd ? 0 : node.Int("axis", 0)),
                    Atom::String("from_end")});
  const auto total = [&](const char* division) {
    return scatter(node, data.With(division, counts), updates.With(division, divisors), "add");
  };
  return (IsFloat(dtype) ? total("divide") : total("floor_divide") + total("floor_mod") / counts)
      .As(dtype);
}

Convert WithReduction(Scatter scatter) {
  return [=](NodeView& node) -> Atom {
    const std::string name = node.String("reduction", "none");
    Choice(Atom::String(name), "reduction", {"none", "add", "mul", "min", "max", "mean"});
    if (name == "mean") return ScatterMean(node, scatter);
    const Convert convert = [&](NodeView& view) -> Atom {
      return scatter(view, TensorInput(view, 0), TensorInput(view, 2),
                     name == "none" ? "update" : name);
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
