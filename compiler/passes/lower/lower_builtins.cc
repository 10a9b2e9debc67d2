// Turns views, allocations, tuple items and closures into calls of builtins. A tensor that only
// kernels use needs no object, so it becomes an address, which costs nothing at run time.

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "compiler/analysis/lowered_forms.h"
#include "compiler/ir/graph/traverse.h"
#include "compiler/ops/language/builtin_calls.h"
#include "compiler/ops/language/kernel_call.h"
#include "compiler/passes/passes.h"
#include "vm/format/builtin_names.h"

namespace limber::compiler {
namespace {

Atoms Prepend(const Atom& first, const Atoms& rest) {
  Atoms all = {first};
  all.insert(all.end(), rest.begin(), rest.end());
  return all;
}

// Nothing vouches for what a builtin or a closure returns, so its claimed type becomes a cast.
Atom CallAndCheck(Builder& builder, const Binding& call, const std::string& builtin,
                  Atoms arguments) {
  const Type& claim = call.variable.type();
  const Atom name = Atom::String(builtin);
  const Atom passed = Atom::Tuple(std::move(arguments));
  if (claim == Type::Tuple({})) {
    builder.Emit(Statement("call_packed", {name, passed, Atom::OfType(claim)}, call.location));
    return Atom::Tuple({});
  }
  const Atom result = Atom::Variable(call.variable.text(), Type());
  builder.Emit(Bind(result, "call_packed", {name, passed, Atom()}, call.location));
  if (claim.Is(Type::Kind::kAny)) return result;
  builder.Emit(Bind(call.variable, "match_cast", {result, Atom::OfType(claim)}, call.location));
  return call.variable;
}

// Removes what only renames a value, so that each use names its source, and distrusts calls.
std::optional<Atom> Prepare(Builder& builder, const Binding& binding) {
  const Atoms& arguments = binding.arguments;
  const Type& type = binding.variable.type();
  if (binding.Is("alias") ||
      (binding.Is("match_cast") && Implies(arguments[0].type(), type, builder.analyzer()))) {
    return arguments[0];
  }
  if (binding.Is("tuple_item") && arguments[0].Is(Atom::Kind::kTuple) &&
      arguments[1].integer() < std::ssize(arguments[0].fields())) {
    return arguments[0].fields()[arguments[1].integer()];
  }
  if (binding.Is("shape_of") && type.dimensions) return Atom::Shape(*type.dimensions);
  if (IsBuiltinCall(binding)) {
    return CallAndCheck(builder, binding, arguments[0].text(), arguments[1].fields());
  }
  if (binding.Is("invoke_closure") || binding.Is("invoke_pure_closure") ||
      (binding.Is("call") && !arguments[0].Is(Atom::Kind::kGlobal))) {
    return CallAndCheck(builder, binding, builtin_name::kInvokeClosure,
                        Prepend(arguments[0], arguments[1].fields()));
  }
  return std::nullopt;
}

class BuiltinLowerer {
 public:
  explicit BuiltinLowerer(const Program& program) : program_(program) {}

  void Run(Block& body) {
    FindObjects(body);
    Lower(body);
  }

 private:
  // Runs backward, because a view needs its source as an object only if it is needed as one.
  void FindObjects(const Block& block) {
    const auto need = [&](const Atom& leaf) {
      if (leaf.IsVariable()) objects_.insert(leaf);
    };
    VisitLeaves(block.result, need);
    for (auto binding = block.bindings.rbegin(); binding != block.bindings.rend(); ++binding) {
      if (binding->Is("if")) {
        need(binding->arguments[0]);
        for (const Block& branch : binding->blocks) FindObjects(branch);
      } else if (IsView(*binding) ? objects_.contains(binding->variable)
                                  : DirectlyCalledKernel(program_, *binding) == nullptr) {
        VisitUses(*binding, need);
      }
    }
  }

  static Binding BindAddress(const Binding& tensor, const Atom& base, const Atom& offset) {
    return Bind(tensor.variable, "vm.address", {base, offset, Atom::OfType(tensor.variable.type())},
                tensor.location);
  }

  static Binding AsBuiltin(const Binding& binding, const std::string& name, Atoms arguments) {
    return BindBuiltin(binding.variable, name, std::move(arguments), binding.location);
  }

  Binding LowerView(const Binding& view) const {
    const Atom& source = view.arguments[0];
    if (!objects_.contains(view.variable)) return BindAddress(view, source, Atom::Scalar(0));
    // A shape that exists already is passed on. One that holds a -1 is not the result's shape.
    Atom shape = Atom::Shape(view.variable.shape());
    for (const Atom& argument : view.arguments) {
      if (argument.IsVariable() && argument.type() == shape.type()) shape = argument;
    }
    return AsBuiltin(view, builtin_name::kReshape, {source, shape});
  }

  // Only the plan's own offsets are trusted. The builtin checks any other against its storage.
  Binding LowerTensor(const Binding& tensor) const {
    const Atoms& arguments = tensor.arguments;
    if (frame_storage_.contains(arguments[0]) && !objects_.contains(tensor.variable)) {
      return BindAddress(tensor, arguments[0], arguments[1]);
    }
    return AsBuiltin(tensor, builtin_name::kAllocTensor,
                     {arguments.begin(), arguments.begin() + 4});
  }

  Binding Lower(Binding binding) {
    const Atoms& arguments = binding.arguments;
    if (DirectlyCalledKernel(program_, binding) != nullptr) {
      return Bind(binding.variable, "vm.call_kernel", arguments, binding.location);
    }
    if (IsView(binding)) return LowerView(binding);
    if (binding.Is("memory.alloc_tensor")) return LowerTensor(binding);
    if (binding.Is("memory.alloc_storage")) {
      if (IsFrameStorage(binding)) frame_storage_.insert(binding.variable);
      return AsBuiltin(binding, builtin_name::kAllocStorage,
                       {arguments[0], arguments[1], Atom::OfDType(DType::kUInt8), arguments[2]});
    }
    if (binding.Is("shape_of")) return AsBuiltin(binding, builtin_name::kShapeOf, arguments);
    if (binding.Is("tensor_to_shape"))
      return AsBuiltin(binding, builtin_name::kTensorToShape, arguments);
    if (binding.Is("tuple_item")) return AsBuiltin(binding, builtin_name::kTupleGetitem, arguments);
    if (binding.Is("make_closure")) {
      return AsBuiltin(binding, builtin_name::kMakeClosure,
                       Prepend(arguments[0], arguments[1].fields()));
    }
    return binding;
  }

  void Lower(Block& block) {
    std::vector<Binding> expanded;
    for (Binding& binding : block.bindings) {
      if (binding.Is("builtin.alloc_tensor")) {
        AppendWithOwnStorage(binding, expanded);
        continue;
      }
      if (binding.Is("if") && !binding.arguments[0].type().Is(Type::Kind::kScalar)) {
        expanded.push_back(BindBuiltin(Atom::Variable("condition", Type::Scalar(DType::kBool)),
                                       builtin_name::kReadIfCond, binding.arguments,
                                       binding.location));
        binding.arguments[0] = expanded.back().variable;
      }
      expanded.push_back(std::move(binding));
    }
    for (Binding& binding : expanded) {
      if (binding.Is("if")) {
        for (Block& branch : binding.blocks) Lower(branch);
      }
      binding = Lower(std::move(binding));
    }
    block.bindings = std::move(expanded);
  }

  const Program& program_;
  AtomSet objects_;  // The variables that something other than a kernel uses.
  AtomSet frame_storage_;
};

}  // namespace

void LowerBuiltins(Program& program) {
  AllocateOutputs(program);
  DeferResultChecks(program);
  RewriteFunctions(program, Prepare);
  for (Function& function : program.functions) BuiltinLowerer(program).Run(function.body);
}

}  // namespace limber::compiler
