// ONNX's operators that pick parts of a tensor.

#include <algorithm>

#include "compiler/frontend/onnx/converters/axes.h"
#include "compiler/frontend/onnx/converters/converter.h"
#include "compiler/ops/common/support.h"

namespace limber::compiler::onnx {
namespace {

// In all three gathers, a negative index counts from the end.
Convert Gather(const char* operator_name, const char* attribute) {
  return [=](NodeView& node) {
    return node.Call(operator_name,
                     {node.Input(0), node.Input(1), Atom::Scalar(node.Int(attribute, 0)),
                      Atom::String("from_end")});
  };
}

// Going backward from before the first element, ONNX takes that element, where Python takes none.
void RaiseBackwardStarts(NodeView& node, const Atom& axes, const Exprs& steps, Exprs& starts) {
  const Atom& x = node.Input(0);
  const Analyzer& analyzer = node.builder().analyzer();
  const std::vector<int> sliced = NormalizeAxes(axes, x.rank());
  for (size_t i = 0; i < std::min({sliced.size(), steps.size(), starts.size()}); ++i) {
    // From -1, only an empty axis is passed, and leaving it keeps a reversal's size simple.
    if (starts[i].IsLiteral(-1) || analyzer.CanProve(Less(0, steps[i]))) continue;
    starts[i] = analyzer.Simplify(Max(starts[i], -x.shape()[sliced[i]]));
  }
}

Atom Slice(NodeView& node) {
  std::optional<Exprs> starts = node.Integers("starts", 10, 1);
  std::optional<Exprs> ends = node.Integers("ends", 10, 2);
  if (!starts || !ends) Fail("the starts or the ends are missing");
  Exprs steps = node.HasInput(4) ? node.InputIntegers(4) : Exprs(starts->size(), Expr(1));
  const std::optional<Exprs> given = node.Integers("axes", 10, 3);
  Atom axes = given ? Atom::Scalars(*given) : AxisRange(0, static_cast<int>(starts->size()));
  if (given && !AreLiteral(*given)) {
    const ChosenAxes chosen(node.builder(), *given, node.Input(0).rank());
    axes = AxisRange(0, node.Input(0).rank());
    starts = chosen.Spread(*starts, 0);
    ends = chosen.Spread(*ends, kBeyondAnySize);
    steps = chosen.Spread(steps, 1);
  }
  RaiseBackwardStarts(node, axes, steps, *starts);
  return node.Call("strided_slice", {node.Input(0), axes, Atom::Scalars(*starts),
                                     Atom::Scalars(*ends), Atom::Scalars(steps)});
}

// Equal sections, of which the last may be shorter from opset 18 on.
Exprs EqualSections(NodeView& node, const Expr& size) {
  const int count = node.output_count();
  if (count == 0 || node.Int("num_outputs", count) != count) {
    Fail("num_outputs must match the node's ", count, " outputs");
  }
  Exprs sections(count, node.opset() < 18 ? FloorDivide(size, count) : CeilDivide(size, count));
  if (node.opset() >= 18) sections.back() = size - sections[0] * (count - 1);
  return sections;
}

Atom Split(NodeView& node) {
  const Atom& x = node.Input(0);
  const int axis = NormalizeAxis(node.Int("axis", 0), x.rank());
  const Expr& size = x.shape()[axis];
  const std::optional<Exprs> given = node.Integers("split", 13, 1);
  Atoms parts;
  Expr begin = 0;
  for (const Expr& section : RequireSizes(
           node.builder(), given && !given->empty() ? *given : EqualSections(node, size))) {
    const Expr end = Simplify(begin + section);
    parts.push_back(node.Call("strided_slice",
                              {x, Atom::Scalar(axis), Atom::Scalar(begin), Atom::Scalar(end)}));
    begin = end;
  }
  node.builder().Require(Equal(begin, size),
                         "the sections of a Split add up to {0}, but the axis has size {1}", begin,
                         size);
  return Atom::Tuple(parts);
}

Atom Trilu(NodeView& node) {
  const Expr k = node.HasInput(1) ? node.InputInteger(1) : Expr(0);
  return node.Call(node.Flag("upper", true) ? "triu" : "tril", {node.Input(0), Atom::Scalar(k)});
}

Atom ReverseSequence(NodeView& node) {
  Builder& builder = node.builder();
  const Atom& x = node.Input(0);
  const int time = NormalizeAxis(node.Int("time_axis", 0), x.rank());
  const int batch = NormalizeAxis(node.Int("batch_axis", 1), x.rank());
  if (time + batch != 1) Fail("time_axis and batch_axis must be 0 and 1");
  const Atom lengths = Aligned(builder, node.Input(1), x, Atom::Integers({batch}));
  const Atom steps = PositionsAlong(builder, x.shape(), time);
  const Atom mirrored =
      node.Call("subtract", {node.Call("subtract", {lengths, steps}), Atom::Constant(Expr(1))});
  const Atom sources = node.Call("where", {node.Call("less", {steps, lengths}), mirrored, steps});
  return node.Call(
      "gather_elements",
      {x, node.Call("broadcast_to", {sources, Atom::Shape(x.shape())}), Atom::Scalar(time)});
}

}  // namespace

Converters IndexingConverters() {
  return {
      {"Gather", Gather("take", "axis"), Takes::kMovedText},
      {"GatherElements", Gather("gather_elements", "axis"), Takes::kMovedText},
      {"GatherND", Gather("gather_nd", "batch_dims"), Takes::kMovedText},
      {"Slice", Slice, Takes::kMovedText},
      {"Split", Split, Takes::kMovedText},
      {"Trilu", Trilu},
      {"ReverseSequence", ReverseSequence},
  };
}

}  // namespace limber::compiler::onnx
