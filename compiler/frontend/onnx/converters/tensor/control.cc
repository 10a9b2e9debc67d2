// ONNX's branches and loops.

#include <algorithm>

#include "compiler/frontend/common/loops.h"
#include "compiler/frontend/onnx/converters/converter.h"
#include "compiler/ops/common/support.h"

namespace limber::compiler::onnx {
namespace {

Atoms Part(const Atoms& atoms, size_t begin, size_t end) {
  return {atoms.begin() + static_cast<ptrdiff_t>(begin),
          atoms.begin() + static_cast<ptrdiff_t>(end)};
}

Atoms Joined(Atoms first, const Atoms& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Atom If(NodeView& node) {
  Builder& builder = node.builder();
  const Atom condition = node.ScalarInput(0);
  const std::optional<Exprs> tracked = node.TrackedInput(0);
  // The branch that is never taken need not even make sense for these shapes.
  if (const std::optional<int64_t> known =
          tracked ? builder.analyzer().Simplify(tracked->at(0)).AsInteger() : std::nullopt) {
    node.Ignore(*known != 0 ? "else_branch" : "then_branch");
    return Atom::Tuple(node.ImportGraph(*known != 0 ? "then_branch" : "else_branch", {}));
  }
  std::vector<Branch> branches;
  for (const char* name : {"then_branch", "else_branch"})
    branches.push_back(node.outlines().BuildBranch([&] { return node.ImportGraph(name, {}); }));
  return Atom::Tuple(node.outlines().Choose({tracked ? Atom::Scalar(tracked->at(0)) : condition},
                                            std::move(branches)));
}

Atom Loop(NodeView& node) {
  Builder& builder = node.builder();
  LoopBounds bounds = {.has_condition = node.HasInput(1)};
  if (node.HasInput(0)) bounds.count = node.InputInteger(0);
  Atoms initial = {bounds.has_condition ? node.ScalarInput(1) : Atom::Constant(Boolean(true))};
  for (int position = 2; position < node.input_count(); ++position)
    initial.push_back(node.Input(position));
  const auto [carried, outputs] =
      BuildLoop(node.outlines(), bounds, initial, [&](const Expr& number, const Atoms& values) {
        Atoms results = node.ImportGraph(
            "body", Joined({ScalarTensor(builder, number, DType::kInt64)}, values));
        if (results.size() < values.size()) Fail("the body gives fewer values than it carries");
        results[0] = node.AsScalar(results[0]);
        return LoopValues{Part(results, 0, values.size()),
                          Part(results, values.size(), results.size())};
      });
  return Atom::Tuple(Joined(Part(carried, 1, carried.size()), outputs));
}

// An attribute with a value for each scanned input or output, which is 0 by default.
std::vector<int64_t> ForEach(NodeView& node, const std::string& attribute, size_t count) {
  const std::optional<Atom> list = node.FindAttribute(attribute, Atom::Kind::kTuple);
  if (list && list->fields().size() != count) Fail(attribute, " must have ", count, " values");
  return list ? list->integers() : std::vector<int64_t>(count);
}

// The tensors of `inputs` from `state_count` on are scanned.
Atoms ScanAlong(NodeView& node, const Atoms& inputs, size_t state_count) {
  Builder& builder = node.builder();
  const Atoms scanned = Part(inputs, state_count, inputs.size());
  const bool is_first_form = node.opset() < 9;
  std::vector<int64_t> axes = ForEach(node, "scan_input_axes", scanned.size());
  const std::vector<int64_t> backward =
      ForEach(node, is_first_form ? "directions" : "scan_input_directions", scanned.size());
  for (size_t i = 0; i < axes.size(); ++i) axes[i] = NormalizeAxis(axes[i], scanned[i].rank());
  const Expr length = scanned[0].shape()[axes[0]];
  for (size_t i = 1; i < axes.size(); ++i)
    builder.RequireEqual(length, scanned[i].shape()[axes[i]],
                         "the scanned inputs must be equally long");

  auto [states, outputs] = BuildLoop(
      builder, {length}, Part(inputs, 0, state_count), [&](const Expr& number, Atoms values) {
        for (size_t i = 0; i < scanned.size(); ++i) {
          values.push_back(SliceAt(builder, scanned[i], static_cast<int>(axes[i]),
                                   backward[i] != 0 ? length - 1 - number : number));
        }
        const Atoms results = node.ImportGraph("body", values);
        if (results.size() < state_count) Fail("the body gives fewer values than it carries");
        return LoopValues{Part(results, 0, state_count),
                          Part(results, state_count, results.size())};
      });
  const std::vector<int64_t> output_axes = ForEach(node, "scan_output_axes", outputs.size());
  const std::vector<int64_t> prepends = ForEach(node, "scan_output_directions", outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (prepends[i] != 0) outputs[i] = node.Call("flip", {outputs[i], Atom::Scalar(0)});
    outputs[i] = MoveAxis(builder, outputs[i], 0, NormalizeAxis(output_axes[i], outputs[i].rank()));
  }
  return Joined(states, outputs);
}

// In opset 8 every tensor has a batch axis first, and the inputs start with the sequences' lengths.
Atom Scan(NodeView& node) {
  Builder& builder = node.builder();
  Atoms inputs;
  for (int position = node.opset() < 9 ? 1 : 0; position < node.input_count(); ++position)
    inputs.push_back(node.Input(position));
  const int64_t scanned = node.Int("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(inputs))
    Fail("num_scan_inputs is ", scanned, ", of ", inputs.size(), " inputs");
  const size_t state_count = inputs.size() - scanned;
  if (node.opset() >= 9) return Atom::Tuple(ScanAlong(node, inputs, state_count));
  const Expr batch = inputs[0].shape()[NormalizeAxis(0, inputs[0].rank())];
  const auto scan_row = [&](const Expr& row, const Atoms&) {
    Atoms rows;
    for (const Atom& input : inputs) rows.push_back(SliceAt(builder, input, 0, row));
    return LoopValues{.outputs = ScanAlong(node, rows, state_count)};
  };
  return Atom::Tuple(BuildLoop(builder, {batch}, {}, scan_row).outputs);
}

}  // namespace

Converters ControlConverters() {
  return {{"If", If, Takes::kAnything}, {"Loop", Loop, Takes::kAnything}, {"Scan", Scan}};
}

}  // namespace limber::compiler::onnx
