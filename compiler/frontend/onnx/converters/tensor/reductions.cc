// ONNX's reductions and running sums.

#include <cmath>

#include "compiler/frontend/common/loops.h"
#include "compiler/frontend/onnx/converters/axes.h"
#include "compiler/frontend/onnx/converters/operands.h"
#include "compiler/ops/common/support.h"
#include "compiler/ops/common/tensor.h"
#include "limber/value.h"

namespace limber::compiler::onnx {
namespace {

// The axes became an input in this opset, except that ReduceSum's did so in 13.
constexpr int64_t kAxesAsInput = 18;

Atom KeepDims(NodeView& node) { return Atom::Bool(node.Flag("keepdims", true)); }

// `axes` is a tuple of literals, or None for all.
using Reduce = std::function<Atom(NodeView&, const Atom& x, const Atom& axes, const Atom& keeps)>;

// Each axis is split in two, of which one has size 1, and the second ones are reduced.
Atom ReduceAtRunTime(NodeView& node, const Exprs& given, const Reduce& reduce) {
  Builder& builder = node.builder();
  const Atom& x = node.Input(0);
  if (2 * x.rank() > kMaxRank)
    Fail("axes that are known only at run time need a rank of at most ", kMaxRank / 2);
  const ChosenAxes axes(builder, given, x.rank());
  Exprs split;
  std::vector<int64_t> reduced;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Expr& size = x.shape()[axis];
    split.insert(split.end(), {Select(axes.Has(axis), 1, size), Select(axes.Has(axis), size, 1)});
    reduced.push_back(2 * axis + 1);
  }
  const Atom kept =
      reduce(node, Reshape(builder, x, split), Atom::Integers(reduced), Atom::Bool(false));
  return KeepDims(node).boolean() ? kept : Reshape(builder, kept, axes.RemovedFrom(x.shape()));
}

Convert Reduction(Reduce reduce, int64_t since = kAxesAsInput) {
  return [reduce = std::move(reduce), since](NodeView& node) {
    const Exprs axes = node.Integers("axes", since, 1).value_or(Exprs());
    const bool keeps_all = node.opset() >= since && node.Flag("noop_with_empty_axes", false);
    if (!AreLiteral(axes)) return ReduceAtRunTime(node, axes, reduce);
    return reduce(node, node.Input(0), axes.empty() && !keeps_all ? Atom() : Atom::Scalars(axes),
                  KeepDims(node));
  };
}

Reduce By(const char* operator_name) {
  return [=](NodeView& node, const Atom& x, const Atom& axes, const Atom& keeps) {
    return node.Call(operator_name, {x, axes, keeps});
  };
}

// A sum between two elementwise operators, either of which may be null.
Reduce SumBetween(const char* before, const char* after) {
  return [=](NodeView& node, Atom x, const Atom& axes, const Atom& keeps) {
    if (before != nullptr) x = node.Call(before, {x});
    x = node.Call("sum", {x, axes, keeps});
    return after != nullptr ? node.Call(after, {x}) : x;
  };
}

// `reduce` with integers in float64, where its steps are neither whole nor small.
Reduce InReals(Reduce reduce) {
  return [reduce = std::move(reduce)](NodeView& node, const Atom& x, const Atom& axes,
                                      const Atom& keeps) {
    Builder& builder = node.builder();
    return Converted(builder, reduce(node, Tensor(builder, x).Reals(), axes, keeps), x.dtype());
  };
}

Atom LogSumExp(NodeView& node, const Atom& x, const Atom& axes, const Atom& keeps) {
  // Shifting by the greatest element avoids overflow, but an infinite one would give NaN.
  const Atom peak = node.Call("max", {x, axes, Atom::Bool(true)});
  const Atom shift = node.Call("where", {node.Call("isfinite", {peak}), peak, Number(x, 0)});
  const Atom terms = node.Call("exp", {node.Call("subtract", {x, shift})});
  const Atom log = node.Call("log", {node.Call("sum", {terms, axes, keeps})});
  return node.Call("add", {log, Reshape(node.builder(), shift, log.shape())});
}

Convert Position(const char* operator_name) {
  return [=](NodeView& node) {
    const Atom& x = node.Input(0);
    const int axis = NormalizeAxis(node.Int("axis", 0), x.rank());
    if (!node.Flag("select_last_index", false)) {
      return node.Call(operator_name, {x, Atom::Scalar(axis), KeepDims(node)});
    }
    const Atom reversed = node.Call("flip", {x, Atom::Scalar(axis)});
    return node.Call("subtract",
                     {ScalarTensor(node.builder(), x.shape()[axis] - 1, DType::kInt64),
                      node.Call(operator_name, {reversed, Atom::Scalar(axis), KeepDims(node)})});
  };
}

Convert Running(const char* operator_name) {
  return [=](NodeView& node) {
    Builder& builder = node.builder();
    const Atom& x = node.Input(0);
    const Atom lines = Reshape(
        builder, x, ChosenAxes(builder, {node.InputInteger(1)}, x.rank()).Around(x.shape()));
    const auto oriented = [&](const Atom& tensor) {
      return node.Flag("reverse", false) ? node.Call("flip", {tensor, Atom::Scalar(1)}) : tensor;
    };
    const Atom totals = node.Call(operator_name, {oriented(lines), Atom::Scalar(1), Atom(),
                                                  Atom::Bool(node.Flag("exclusive", false))});
    return Reshape(builder, oriented(totals), x.shape());
  };
}

Atom LogCumSumExp(NodeView& node) {
  Builder& builder = node.builder();
  const Atom& x = node.Input(0);
  RequireFloat(x);
  const int axis = NormalizeAxis(node.Int("axis", 0), x.rank());
  const Atom nothing = node.Call(
      "full", {Atom::Shape(ReducedShape(x, Atom::Integers({axis}), false)), Number(x, -INFINITY)});
  const LoopValues totals = BuildLoop(
      builder, {x.shape()[axis]}, {nothing}, [&](const Expr& position, const Atoms& before) {
        const Atom total =
            node.Call("log_add_exp", {before[0], SliceAt(builder, x, axis, position)});
        return LoopValues{{total}, {total}};
      });
  return MoveAxis(builder, totals.outputs[0], 0, axis);
}

}  // namespace

Converters ReductionConverters() {
  return {
      {"ReduceSum", Reduction(By("sum"), 13)},
      {"ReduceProd", Reduction(By("prod"))},
      {"ReduceMin", Reduction(By("min"))},
      {"ReduceMax", Reduction(By("max"))},
      {"ReduceMean", Reduction(By("mean"))},
      {"ReduceL1", Wide(Reduction(SumBetween("abs", nullptr)))},
      {"ReduceL2", Wide(Reduction(InReals(SumBetween("square", "sqrt"))))},
      {"ReduceSumSquare", Wide(Reduction(SumBetween("square", nullptr)))},
      {"ReduceLogSum", Wide(Reduction(InReals(SumBetween(nullptr, "log"))))},
      {"ReduceLogSumExp", Wide(Reduction(InReals(LogSumExp)))},
      {"ArgMin", Position("argmin")},
      {"ArgMax", Position("argmax")},
      {"CumSum", Running("cumsum")},
      {"CumProd", Running("cumprod")},
      {"LogCumSumExp", Wide(LogCumSumExp)},
  };
}

}  // namespace limber::compiler::onnx
