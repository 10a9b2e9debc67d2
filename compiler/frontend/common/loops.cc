// The steps' outputs are appended, flat, to the growing buffers that serve as KV caches. An output
// whose shape cannot be told from outside is also carried, so that the last one gives it.

#include "compiler/frontend/common/loops.h"

#include <algorithm>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "compiler/ops/common/support.h"
#include "vm/format/builtin_names.h"

namespace limber::compiler {
namespace {

bool Varies(const Outline& tensor) {
  return std::ranges::count(tensor.sizes(), std::optional<Expr>()) > 0;
}

// The variables of a step that depend on any carried value but a counter.
AtomSet FindComputed(const Atoms& parameters, const Block& step) {
  AtomSet computed(parameters.begin() + 1, parameters.end());
  const Atoms& next = step.bindings.back().arguments[1].fields();
  for (const Binding& binding : step.bindings) {
    if (!binding.Is("add") || !binding.arguments[1].IsConstant()) continue;
    for (size_t i = 1; i < next.size(); ++i) {
      if (next[i] == binding.variable && binding.arguments[0] == parameters[i])
        computed.erase(parameters[i]);
    }
  }
  for (const Binding& binding : step.bindings) {
    VisitUses(binding, [&](const Atom& leaf) {
      if (computed.contains(leaf)) computed.insert(binding.variable);
    });
  }
  return computed;
}

// Where each step multiplies the next slice of a sequence by weights, as a recurrent cell does its
// input, one product before the loop reads those weights once. A table is no such sequence: a loop
// may read only a few of its rows.
void HoistProducts(Builder& builder, Block& body, const std::optional<Expr>& count) {
  Block& step = body.bindings.back().blocks[0];
  const AtomSet computed = FindComputed(body.parameters, step);
  AtomSet inside(body.parameters.begin(), body.parameters.end());
  VisitBindings(body, [&](const Binding& binding) { inside.insert(binding.variable); });
  const auto is_sequence = [&](const Atom& x) {
    return x.IsVariable() && !inside.contains(x) && x.type().dimensions &&
           (x.rank() > 2 || (x.rank() == 2 && x.shape()[0] == count));
  };
  AtomMap<const Binding*> slices;
  for (Binding& binding : step.bindings) {
    const Atoms& arguments = binding.arguments;
    if (binding.Is("take") && is_sequence(arguments[0]) && arguments[1].rank() == 0 &&
        !computed.contains(arguments[1]) && arguments[2] == Atom::Scalar(0)) {
      slices.emplace(binding.variable, &binding);
    }
    if (!binding.Is("matmul") || !slices.contains(arguments[0]) || !arguments[1].IsConstant() ||
        arguments[1].rank() != 2)
      continue;
    const Binding& slice = *slices.at(arguments[0]);
    if (slice.arguments[0].shape().back() != arguments[1].shape()[0]) continue;
    Binding hoisted = {binding.variable, slice.op, slice.arguments, {}, slice.location};
    builder.set_location(binding.location);
    hoisted.arguments[0] = builder.Call("matmul", {slice.arguments[0], arguments[1], arguments[2]});
    binding = std::move(hoisted);
  }
}

class LoopBuilder {
 public:
  LoopBuilder(Outlines& outlines, const LoopBounds& bounds, Atoms initial, LoopStep step)
      : outlines_(outlines),
        bounds_(bounds),
        given_(std::move(initial)),
        initial_(given_),
        step_(step) {
    for (const Atom& value : initial_) {
      changing_.push_back(changing_.size());
      // What starts empty is meant to grow, and a step may make no sense for the size 0.
      for (auto& [rank, sizes] : carried_.emplace_back(outlines.Of(value)).shapes)
        std::ranges::replace(sizes, std::optional<Expr>(0), std::nullopt);
    }
  }

  LoopValues Build() {
    while (!TryStep()) continue;
    for (const Outline& output : outputs_) {
      buffers_.push_back(CallBuiltin(builder_, builtin_name::kCacheCreate,
                                     {Zeros(output.dtype, {0}), Atom::Shape({1}), Atom::Scalar(0)},
                                     Type()));
      if (!Varies(output)) continue;
      Exprs shape;
      for (const std::optional<Expr>& size : output.sizes()) shape.push_back(size.value_or(0));
      initial_.push_back(Zeros(output.dtype, shape));
      carried_.push_back(output);
    }
    return Finish(CallWith(Define(), 0, initial_));
  }

 private:
  Atom Zeros(DType dtype, const Exprs& shape) {
    return builder_.Call("zeros", {Atom::Shape(shape), Atom::OfDType(dtype)});
  }

  Atom CallWith(const Atom& loop, const Expr& number, Atoms values) {
    values.insert(values.begin(), Atom::Scalar(number));
    return builder_.Call("call", {loop, Atom::Tuple(std::move(values))});
  }

  Atoms NewParameters() {
    Atoms parameters = {
        builder_.NewVariable("step", Type::ScalarWithValue(builder_.NewSymbol("steps")))};
    for (const Outline& outline : carried_)
      parameters.push_back(
          outlines_.Set(builder_.NewVariable("value", outline.NewType(builder_)), outline));
    return parameters;
  }

  LoopValues EmitStep(const Atoms& parameters) {
    LoopValues values =
        step_(parameters[0].scalar(), WithUnchanging(std::span(parameters).subspan(1)));
    if (values.carried.size() != given_.size())
      Fail("the body carries ", values.carried.size(), " values, not ", given_.size());
    Atoms next;
    for (const size_t position : changing_) next.push_back(values.carried[position]);
    return {std::move(next), std::move(values.outputs)};
  }

  Atoms WithUnchanging(std::span<const Atom> changing) const {
    Atoms all = given_;
    for (size_t i = 0; i < changing_.size(); ++i) all[changing_[i]] = changing[i];
    return all;
  }

  // Some exporters carry even the weights, which must be seen to be constants if they are to be
  // packed. Returns whether it found any such value.
  bool DropUnchanging(const Atoms& parameters, const Atoms& next) {
    const size_t count = changing_.size();
    for (ptrdiff_t i = std::ssize(next); i-- > (bounds_.has_condition ? 1 : 0);) {
      if (next[i] != parameters[i + 1]) continue;
      changing_.erase(changing_.begin() + i);
      initial_.erase(initial_.begin() + i);
      carried_.erase(carried_.begin() + i);
    }
    return changing_.size() < count;
  }

  // Builds a step and throws it away. Returns whether its values fit the outlines so far.
  bool TryStep() {
    bool holds = true;
    LoopValues values;
    const Atoms parameters = NewParameters();
    builder_.BuildBlock(parameters, [&] {
      values = EmitStep(parameters);
      for (size_t i = 0; i < changing_.size(); ++i)
        holds &= !carried_[i].Widen(outlines_.Of(values.carried[i]), builder_.analyzer());
      return Atom();
    });
    for (Outline& outline : carried_) outline.ForgetUndefined(builder_);
    outputs_.clear();
    for (const Atom& output : values.outputs) {
      outputs_.emplace_back(outlines_.Of(output)).ForgetUndefined(builder_);
      if (!outputs_.back().is_tensor()) Fail("what a loop stacks must be a tensor of one rank");
    }
    // An output may be one of the values, whose sizes are then better known.
    return holds && !DropUnchanging(parameters, values.carried);
  }

  Atom EmitStepAndRepeat(const Atom& loop, const Atoms& parameters) {
    const Expr& number = parameters[0].scalar();
    auto [next, outputs] = EmitStep(parameters);
    for (size_t i = 0; i < outputs.size(); ++i) {
      CallBuiltin(builder_, builtin_name::kCacheAppend,
                  {buffers_[i], builder_.Call("flatten", {outputs[i]})}, Type());
      if (!Varies(outputs_[i])) continue;
      const Exprs& before = parameters[1 + next.size()].shape();
      for (int axis = 0; axis < outputs[i].rank(); ++axis) {
        const Expr& size = outputs[i].shape()[axis];
        builder_.Require(Or(Equal(number, 0), Equal(size, before[axis])),
                         "a loop's output has the size {0} in one step, but had {1}", size,
                         before[axis]);
      }
      next.push_back(outputs[i]);
    }
    return CallWith(loop, number + 1, std::move(next));
  }

  Atom GoesOn(const Atoms& parameters) {
    const Expr has_steps =
        bounds_.count ? Less(parameters[0].scalar(), *bounds_.count) : Boolean(true);
    if (!bounds_.has_condition) return Atom::Scalar(has_steps);
    const Atom condition = Reshape(builder_, parameters[1], {});
    return bounds_.count
               ? builder_.Call("logical_and",
                               {condition, ScalarTensor(builder_, has_steps, DType::kBool)})
               : condition;
  }

  // It returns the number of steps as a shape, and then the carried values.
  Atom Define() {
    const Atoms parameters = NewParameters();
    std::vector<Type> results = {Type::ShapeOfRank(1)};
    for (size_t i = 1; i < parameters.size(); ++i)
      results.emplace_back(parameters[i].type()).dimensions.reset();
    const Atom loop = builder_.NewVariable(
        "loop", Type::Callable(Atom::Tuple(parameters).type().fields, Type::Tuple(results), true));
    const Location location = builder_.location();
    Block body = builder_.BuildBlock(parameters, [&] {
      const Atom goes_on = GoesOn(parameters);
      Block again = builder_.BuildBlock({}, [&] { return EmitStepAndRepeat(loop, parameters); });
      Atoms last = parameters;
      last[0] = Atom::Shape({parameters[0].scalar()});
      builder_.set_location(location);
      return builder_.If(goes_on, std::move(again), {.result = Atom::Tuple(std::move(last))});
    });
    HoistProducts(builder_, body, bounds_.count);
    builder_.set_location(location);
    builder_.Emit({loop, FindOperator("function"), {}, {std::move(body)}, location});
    return loop;
  }

  LoopValues Finish(const Atom& result) {
    const Expr steps = bounds_.has_condition
                           ? builder_.WithSymbols(builder_.Field(result, 0)).shape()[0]
                           : builder_.analyzer().Simplify(Max(bounds_.count.value_or(0), 0));
    LoopValues values;
    for (int i = 0; i < std::ssize(carried_); ++i) {
      values.carried.push_back(outlines_.Cast(builder_.Field(result, i + 1), carried_[i]));
    }
    size_t last_output = changing_.size();
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const Type step = Varies(outputs_[i]) ? values.carried[last_output++].type()
                                            : outputs_[i].NewType(builder_);
      Exprs shape = *step.dimensions;
      shape.insert(shape.begin(), steps);
      const Atom flat = CallBuiltin(builder_, builtin_name::kCacheView, {buffers_[i]},
                                    Type::Tensor(outputs_[i].dtype, {Simplify(Product(shape))}));
      values.outputs.push_back(outlines_.Set(Reshape(builder_, flat, shape), outputs_[i]));
    }
    values.carried = WithUnchanging(values.carried);
    return values;
  }

  Outlines& outlines_;
  Builder& builder_ = outlines_.builder();
  const LoopBounds& bounds_;
  const Atoms given_;             // The values that `step_` knows of, before the first step.
  std::vector<size_t> changing_;  // The positions among those of the ones that are carried.
  Atoms initial_;
  const LoopStep step_;
  std::vector<Outline> carried_;
  std::vector<Outline> outputs_;
  Atoms buffers_;
};

}  // namespace

LoopValues BuildLoop(Outlines& outlines, const LoopBounds& bounds, const Atoms& initial,
                     LoopStep step) {
  return LoopBuilder(outlines, bounds, initial, step).Build();
}

LoopValues BuildLoop(Builder& builder, const LoopBounds& bounds, const Atoms& initial,
                     LoopStep step) {
  Outlines outlines(builder);
  return BuildLoop(outlines, bounds, initial, step);
}

Atom SliceAt(Builder& builder, const Atom& tensor, int axis, const Expr& position) {
  return builder.Call("take",
                      {tensor, ScalarTensor(builder, position, DType::kInt64), Atom::Scalar(axis)});
}

}  // namespace limber::compiler
