// Inlines index expressions. An element that is read twice at one index is built once, so the
// result is a DAG, in which `PlaceValues` finds what to compute once per row.

#include "compiler/passes/common/kernel_from_operators.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "compiler/ir/graph/traverse.h"
#include "compiler/ir/loop/printer.h"
#include "compiler/ops/common/broadcast.h"
#include "compiler/passes/common/kernel_signature.h"

namespace limber::compiler {
namespace {

// "matmul_add", or with many operators the first few and the last.
std::string NameFor(const std::vector<Binding>& bindings) {
  constexpr size_t kMostNamed = 4;
  std::vector<std::string> names;
  for (const Binding& binding : bindings) {
    std::string name = binding.op->name.substr(binding.op->name.rfind('.') + 1);
    if (std::ranges::find(names, name) == names.end()) names.push_back(std::move(name));
  }
  if (names.size() > kMostNamed) names.erase(names.begin() + kMostNamed - 1, names.end() - 1);
  return absl::StrJoin(names, "_");
}

class Inliner {
 public:
  explicit Inliner(const std::vector<Binding>& bindings) : signature_(bindings) {
    for (const Binding& binding : bindings) producers_.emplace(binding.variable, &binding);
  }

  KernelCall Run(const Atom& result) {
    const Traversal traversal = TraverseShape(result.shape());
    analyzer_ = WithinLoops(traversal.axes);
    Nest nest{traversal.axes, Load(signature_.result(), traversal.index),
              signature_.Inside(Read(result, traversal.index))};
    for (Axis& axis : nest.axes) axis.extent = signature_.Inside(axis.extent);
    return signature_.Finish(ToLoops(nest));
  }

 private:
  Expr Read(const Atom& tensor, const Exprs& written_index) {
    const Exprs index = analyzer_.Simplify(written_index);
    const auto producer = producers_.find(tensor);
    if (producer == producers_.end()) return signature_.Read(tensor, index);
    for (const auto& [known_index, value] : elements_[tensor]) {
      if (known_index == index) return value;
    }
    const Binding& binding = *producer->second;
    const ElementReader read = [this](const Atom& operand, const Exprs& at) {
      return Read(operand, at);
    };
    Expr value = Locating(binding.location, [&] {
      return binding.op->element({binding.arguments, tensor.type(), index, read});
    });
    elements_[tensor].emplace_back(index, value);
    return value;
  }

  KernelSignature signature_;
  Analyzer analyzer_;
  AtomMap<const Binding*> producers_;
  AtomMap<std::vector<std::pair<Exprs, Expr>>> elements_;
};

}  // namespace

bool HasIndexExpression(const Binding& binding) {
  return binding.op->element && binding.variable.type().dimensions &&
         std::ranges::none_of(binding.arguments, [](const Atom& argument) {
           return argument.type().Is(Type::Kind::kShape) && !argument.type().dimensions;
         });
}

bool IsPointwise(const Binding& binding) {
  if (binding.op->pattern != Pattern::kElementwise || !HasIndexExpression(binding)) return false;
  const Exprs& shape = binding.variable.shape();
  Exprs index;
  for (size_t axis = 0; axis < shape.size(); ++axis) index.push_back(Symbol("i"));
  bool is_pointwise = true;
  const ElementReader read = [&](const Atom& operand, const Exprs& at) {
    is_pointwise = is_pointwise && operand.rank() <= std::ssize(shape) &&
                   at == BroadcastIndex(operand.shape(), shape, index);
    return Variable("element", operand.dtype());
  };
  const Expr element =
      binding.op->element({binding.arguments, binding.variable.type(), index, read});
  const auto names_no_axis = [](const Parameter& parameter) {
    return parameter.kind != Parameter::Kind::kInteger && parameter.kind != Parameter::Kind::kShape;
  };
  return is_pointwise && std::ranges::all_of(binding.op->parameters, names_no_axis) &&
         std::ranges::none_of(index, [&](const Expr& i) { return Contains(element, i); });
}

bool ChecksData(const Binding& binding) {
  const Exprs index = TraverseShape(binding.variable.shape()).index;
  const ElementReader read = [](const Atom& operand, const Exprs& at) {
    return Load(MakeBuffer("", operand.dtype(), operand.shape()), Analyzer().Simplify(at));
  };
  return !DataChecks(binding.op->element({binding.arguments, binding.variable.type(), index, read}))
              .empty();
}

Traversal TraverseShape(const Exprs& shape) {
  Traversal traversal;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    traversal.index.push_back(shape[axis].IsLiteral(1) ? 0 : Symbol(absl::StrCat("i", axis)));
    if (!shape[axis].IsLiteral(1)) traversal.axes.push_back({traversal.index.back(), shape[axis]});
  }
  return traversal;
}

KernelCall KernelFromOperators(const std::vector<Binding>& bindings) {
  KernelCall call = Inliner(bindings).Run(bindings.back().variable);
  call.kernel.name = NameFor(bindings);
  return call;
}

Atom KernelCaller::Call(Builder& builder, const Atom& result, KernelCall call) {
  const auto [entry, is_new] = kernels_.try_emplace(PrintWithoutNames(call.kernel));
  if (is_new) entry->second = program_.AddKernel(std::move(call.kernel));
  // The operators' checks are already in place, so there is nothing to infer.
  const Atoms arguments = {entry->second, Atom::Tuple(call.inputs), Atom::OfType(result.type()),
                           call.symbols.empty() ? Atom() : Atom::Scalars(call.symbols)};
  builder.Emit({result, FindOperator("call_tir"), arguments, {}, builder.location()});
  return result;
}

}  // namespace limber::compiler
