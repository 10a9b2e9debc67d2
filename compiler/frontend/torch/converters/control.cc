// Branches, loops, assertions, and numbers that are read from tensors.

#include "absl/strings/str_replace.h"
#include "compiler/frontend/common/loops.h"
#include "compiler/frontend/torch/converters/converter.h"

namespace limber::compiler::torch {
namespace {

Atom Item(NodeView& node) { return Atom::Scalar(ItemOf(node.Input(0))); }

Atom Inline(NodeView& node) { return Atom::Tuple(node.Call(0, node.Get(1).fields())); }

Atom Cond(NodeView& node) {
  Builder& builder = node.builder();
  const Atom given = node.Get(0);
  const Atom condition =
      given.type().IsTensor() ? Atom(node.Input(0, DType::kBool).Reshaped({})) : given;
  const auto branch = [&](int graph) {
    return builder.BuildBlock({},
                              [&] { return Atom::Tuple(node.Call(graph, node.Get(3).fields())); });
  };
  Block if_true = branch(1);
  Block if_false = branch(2);
  const Atom merged = builder.If(condition, std::move(if_true), std::move(if_false));
  Atoms results;
  for (int i = 0; i < std::ssize(merged.type().fields); ++i)
    results.push_back(builder.Field(merged, i));
  return Atom::Tuple(results);
}

// The loop carries its condition, and then its values. Numbers travel as tensors.
Atom WhileLoop(NodeView& node) {
  const Atom initial = node.Get(2);
  const Atom captured = node.Get(3);
  const auto call = [&](int graph, Atoms values) {
    values.insert(values.end(), captured.fields().begin(), captured.fields().end());
    return node.Call(graph, values);
  };
  const auto pack = [&](const Atoms& values) {
    Atoms carried = {node.AsTensor(call(0, values).at(0), DType::kBool).Reshaped({})};
    for (const Atom& value : values) carried.push_back(node.AsTensor(value));
    return carried;
  };
  const auto unpack = [&](const Atoms& carried) {
    Atoms values(carried.begin() + 1, carried.end());
    for (size_t i = 0; i < values.size(); ++i) {
      if (!initial.fields()[i].type().IsTensor())
        values[i] = Atom::Scalar(ItemOf(node.AsTensor(values[i])));
    }
    return values;
  };
  const auto step = [&](const Expr&, const Atoms& carried) {
    return LoopValues{pack(call(1, unpack(carried)))};
  };
  return Atom::Tuple(unpack(
      BuildLoop(node.builder(), {.has_condition = true}, pack(initial.fields()), step).carried));
}

Atom AssertScalar(NodeView& node) {
  node.Ignore({"assert_msg"});  // It repeats the condition, with PyTorch's own symbols.
  RequireShowing(node.builder(), Cast(DType::kBool, node.Size(0)), "the model requires ");
  return {};
}

Atom AssertTensor(NodeView& node) {
  const std::string message = node.Has(1) ? node.Text(1) : "an assertion failed";
  node.builder().Require(ItemOf(node.Input(0, DType::kBool)),
                         absl::StrReplaceAll(message, {{"{", "{{"}, {"}", "}}"}}));
  return {};
}

Atom ConstrainRange(NodeView& node) {
  const Expr value = node.Size(0);
  const std::string prefix = "the model requires ";
  if (node.Has("min")) RequireShowing(node.builder(), LessEqual(node.Size("min"), value), prefix);
  if (node.Has("max")) RequireShowing(node.builder(), LessEqual(value, node.Size("max")), prefix);
  return {};
}

}  // namespace

Converters ControlConverters() {
  return {
      {{"item", "_local_scalar_dense"}, Item},
      {{"higher_order.call"}, Inline, true},
      {{"higher_order.cond"}, Cond, true},
      {{"higher_order.while_loop"}, WhileLoop, true},
      {{"_assert_scalar"}, AssertScalar},
      {{"_assert_async"}, AssertTensor},
      {{"sym_constrain_range", "sym_constrain_range_for_size"}, ConstrainRange},
  };
}

}  // namespace limber::compiler::torch
