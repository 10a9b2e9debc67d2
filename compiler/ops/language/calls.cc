// Calls: of functions, closures, kernels and builtins.

#include <algorithm>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "compiler/ir/graph/builder.h"
#include "compiler/ir/loop/traverse.h"
#include "compiler/ops/families.h"
#include "compiler/ops/language/builtin_calls.h"
#include "compiler/ops/language/kernel_call.h"

namespace limber::compiler {
namespace {

using Kind = Parameter::Kind;

// Gives each symbol that stands alone in `parameter` its value in `argument`, if that is known.
void BindSymbols(const Type& parameter, const Type& argument, ExprMap<Expr>& values) {
  if (parameter.kind != argument.kind) return;
  if (parameter.Is(Type::Kind::kTuple) && parameter.fields.size() == argument.fields.size()) {
    for (size_t i = 0; i < parameter.fields.size(); ++i) {
      BindSymbols(parameter.fields[i], argument.fields[i], values);
    }
  }
  if (!parameter.dimensions || !argument.dimensions || parameter.rank != argument.rank) return;
  for (size_t axis = 0; axis < parameter.dimensions->size(); ++axis) {
    const Expr& symbol = (*parameter.dimensions)[axis];
    const Expr& value = (*argument.dimensions)[axis];
    if (symbol.Is(ExprKind::kVariable) && symbol->dtype == value->dtype) {
      values.emplace(symbol, value);
    }
  }
}

Type SubstituteDimensions(const Type& type, const ExprMap<Expr>& values) {
  return MapDimensions(type, [&](const Expr& size) { return Simplify(Substitute(size, values)); });
}

// The callee checks its own arguments, so only what is sure to fail there is refused here.
Type InferFunctionCall(Builder& builder, const Atom& callee, const Atoms& arguments) {
  const Type& type = callee.type();
  if (!type.Is(Type::Kind::kCallable) && !(callee.IsVariable() && type.Is(Type::Kind::kAny))) {
    Fail("a value of type ", ToString(type), " cannot be called");
  }
  if (type.fields.empty()) return {};
  if (arguments.size() + 1 != type.fields.size()) {
    Fail(callee.text(), " takes ", type.fields.size() - 1, " arguments, but is given ",
         arguments.size());
  }
  ExprMap<Expr> values;
  ExprSet own_symbols;
  for (size_t i = 0; i < arguments.size(); ++i) {
    BindSymbols(type.fields[i], arguments[i].type(), values);
    VisitDimensions(type.fields[i], [&](const Expr& size) { own_symbols.insert(size); });
  }
  // In a recursive call, the callee's own symbols have other values than they have here.
  const auto is_known = [&](const Expr& symbol) {
    return values.contains(symbol) ||
           (callee.IsVariable() && !own_symbols.contains(symbol) && builder.IsDefined(symbol));
  };
  const auto in_callers_terms = [&](const Type& part) {
    return SubstituteDimensions(EraseUndefined(part, is_known), values);
  };
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Type wanted = in_callers_terms(type.fields[i]);
    if (Contradicts(arguments[i].type(), wanted, builder.analyzer())) {
      Fail("argument ", i, " of ", callee.text(), " must be ", ToString(wanted), ", but is ",
           ToString(arguments[i].type()));
    }
  }
  return in_callers_terms(type.fields.back());
}

// The first name for `tensor`.
Atom Original(const Builder& builder, Atom tensor) {
  while (const Binding* binding = tensor.IsVariable() ? builder.FindBinding(tensor) : nullptr) {
    if (!binding->Is("alias") && !binding->Is("match_cast")) break;
    tensor = binding->arguments[0];
  }
  return tensor;
}

// The buffer that is the kernel's parameter `index`, if the kernel writes it.
const BufferNode* WrittenBuffer(const PrimFunc& kernel, size_t index) {
  const Buffer* buffer = std::get_if<Buffer>(&kernel.parameters[index]);
  return buffer != nullptr && Writes(kernel.body, *buffer) ? buffer->get() : nullptr;
}

void CheckDirectCall(Builder& builder, const PrimFunc& kernel, const Atoms& operands) {
  for (const Atom& operand : operands) {
    if (operand.Is(Atom::Kind::kType)) Fail("a type is not a value");
  }
  MatchKernelCall(builder, kernel, operands);
  for (size_t i = 0; i < operands.size(); ++i) {
    const BufferNode* written = WrittenBuffer(kernel, i);
    if (written == nullptr) continue;
    const Atom original = Original(builder, operands[i]);
    for (size_t other = 0; other < operands.size(); ++other) {
      if (other != i && Original(builder, operands[other]) == original) {
        Fail(kernel.name, " writes ", written->name, ", so that tensor may be passed only once");
      }
    }
  }
}

const PrimFunc* FindKernel(const Builder& builder, const Atom& callee) {
  return callee.Is(Atom::Kind::kGlobal) ? builder.program().FindKernel(callee.text()) : nullptr;
}

Type InferCall(Builder& builder, const Atoms& arguments) {
  const PrimFunc* kernel = FindKernel(builder, arguments[0]);
  if (kernel == nullptr) return InferFunctionCall(builder, arguments[0], arguments[1].fields());
  CheckDirectCall(builder, *kernel, arguments[1].fields());
  return Type::Tuple({});
}

Type InferCallTir(Builder& builder, const Atoms& arguments) {
  const PrimFunc* kernel = FindKernel(builder, arguments[0]);
  if (kernel == nullptr) Fail("the first argument must be a prim_func of this module");
  for (const Atom& input : arguments[1].fields()) {
    if (input.Is(Atom::Kind::kType)) Fail("a type is not a value");
  }
  const Atoms operands = CallTirOperands(arguments);
  MatchKernelCall(builder, *kernel, operands);
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].Is(Atom::Kind::kType)) continue;
    if (const BufferNode* written = WrittenBuffer(*kernel, i)) {
      Fail(kernel->name, " writes its input ", written->name, ", but may write only its outputs");
    }
  }
  return arguments[2].type();
}

// The result is whatever `ty_args` claims; lower-builtins makes the claim a check.
Type InferClaimed(Builder& builder, const Atoms& arguments) {
  if (arguments[0].Is(Atom::Kind::kString)) RequireSupportedBuiltin(arguments[0].text());
  if (arguments.back().IsNone()) return {};
  return EraseUndefined(arguments.back().type(),
                        [&](const Expr& symbol) { return builder.IsDefined(symbol); });
}

Type InferInPlace(Builder& builder, const Atoms& arguments) {
  const Atoms& passed = arguments[1].fields();
  const std::vector<int64_t> indices = arguments[2].integers();
  if (std::ranges::all_of(indices, [](int64_t index) { return index == -1; })) {
    Fail("inplace_indices must name at least one argument");
  }
  for (const int64_t index : indices) {
    if (index < -1 || index >= std::ssize(passed)) {
      Fail("the in-place index ", index, " is out of range for ", passed.size(), " arguments");
    }
    if (index >= 0 && std::ranges::count(indices, index) > 1) {
      Fail("the in-place index ", index, " is given twice");
    }
  }
  return InferClaimed(builder, arguments);
}

// Allocates a tensor, or a tuple of them, and appends each to `operands`.
Atom AllocateOutput(Builder& builder, const Type& type, Atoms& operands) {
  if (type.Is(Type::Kind::kTuple)) {
    Atoms fields;
    for (const Type& field : type.fields)
      fields.push_back(AllocateOutput(builder, field, operands));
    return Atom::Tuple(std::move(fields));
  }
  if (!type.IsTensor() || !type.dtype || !type.dimensions) {
    Fail("an output must be a tensor with a dtype and a shape, but is ", ToString(type));
  }
  return operands.emplace_back(builder.Call(
      "builtin.alloc_tensor", {Atom::Shape(*type.dimensions), Atom::OfDType(*type.dtype)}));
}

Atom CallWithOutputs(Builder& builder, const Atoms& arguments) {
  Atoms operands = arguments[1].fields();
  Atom outputs = AllocateOutput(builder, arguments[2].type(), operands);
  builder.Call("call_packed",
               {arguments[0], Atom::Tuple(std::move(operands)), Atom::OfType(Type::Tuple({}))});
  return outputs;
}

Atom CallWithShape(Builder& builder, const Atoms& arguments) {
  Atoms operands = arguments[1].fields();
  if (FindKernel(builder, arguments[0]) == nullptr || operands.empty() ||
      !operands.back().type().Is(Type::Kind::kShape)) {
    Fail("call_tir_dyn takes a prim_func of this module, its tensors, and then a shape");
  }
  const Atom shape = builder.WithSymbols(operands.back());
  operands.pop_back();
  for (const Expr& value : shape.shape()) operands.push_back(Atom::Scalar(value));
  return builder.Call("call", {arguments[0], Atom::Tuple(std::move(operands))});
}

Atom CallWithoutGradient(Builder& builder, const Atoms& arguments) {
  return builder.Call("call_tir", {arguments[0], arguments[1], arguments[2], arguments.back()});
}

Type RefusePython(Builder&, const Atoms& arguments) {
  Fail("Limber runs no Python; add ", arguments[0].text(),
       " to the table of builtins, and call it with R.call_packed");
}

Type InferMakeClosure(Builder& builder, const Atoms& arguments) {
  Type type = arguments[0].type();
  if (!type.Is(Type::Kind::kCallable) || FindKernel(builder, arguments[0]) != nullptr) {
    Fail("the first argument must be a Relax function");
  }
  if (type.fields.empty()) return type;
  const Atoms& captures = arguments[1].fields();
  if (captures.size() >= type.fields.size()) {
    Fail(arguments[0].text(), " takes ", type.fields.size() - 1, " arguments, but ",
         captures.size(), " are captured");
  }
  const auto first = type.fields.end() - 1 - std::ssize(captures);
  ExprMap<Expr> values;
  for (int i = 0; i < std::ssize(captures); ++i) BindSymbols(first[i], captures[i].type(), values);
  type.fields.erase(first, type.fields.end() - 1);
  return SubstituteDimensions(type, values);
}

// An operator whose result's type is its `ty_args`.
Operator Claiming(std::string name, std::string summary, Parameter callee, Kind arguments,
                  bool has_effect) {
  return {.name = std::move(name),
          .summary = std::move(summary),
          .parameters = {std::move(callee),
                         {"args", arguments},
                         {"ty_args", Kind::kType, Atom(), "sinfo_args"}},
          .infer = InferClaimed,
          .has_effect = has_effect};
}

}  // namespace

Operators CallOperators() {
  const Parameter builtin = {"func", Kind::kString};
  const Parameter outputs = {"out_ty", Kind::kType, std::nullopt, "out_sinfo"};
  const Parameter closure = {"closure", Kind::kValue};
  return {
      {.name = "call",
       .summary = "Calls a function, a closure or a prim function: `cls.f(x)`.",
       .parameters = {{"callee", Kind::kValue}, {"arguments", Kind::kRest}},
       .infer = InferCall},
      {.name = "call_tir",
       .summary = "Calls a prim function on its arguments, new outputs and then `tir_vars`.",
       .parameters = {{"gvar", Kind::kValue},
                      {"args", Kind::kTuple},
                      outputs,
                      {"tir_vars", Kind::kValue, Atom()}},
       .infer = InferCallTir},
      {.name = "call_tir_with_grad",
       .summary = "The same as call_tir, as Limber takes no gradients.",
       .parameters = {{"gvar", Kind::kValue},
                      {"args", Kind::kTuple},
                      outputs,
                      {"te_grad_name", Kind::kString},
                      {"te_grad_kwargs", Kind::kValue, Atom()},
                      {"tir_vars", Kind::kValue, Atom()}},
       .compose = CallWithoutGradient},
      {.name = "vm.call_tir_dyn",
       .summary = "Calls a prim function on tensors and then the values of a shape.",
       .parameters = {{"gvar", Kind::kValue, std::nullopt, "func"}, {"args", Kind::kTuple}},
       .compose = CallWithShape,
       .has_effect = true},
      {.name = "call_dps_packed",
       .summary = "Calls a builtin on its arguments and then new outputs, which it fills.",
       .parameters = {builtin, {"args", Kind::kTuple}, outputs},
       .compose = CallWithOutputs,
       .has_effect = true},
      {.name = "call_py_func",
       .summary = "Refused, as Limber runs no Python.",
       .parameters = {{"func_name", Kind::kString}, {"args", Kind::kTuple}, outputs},
       .infer = RefusePython},
      Claiming("call_packed", "Calls a builtin by name.", builtin, Kind::kRest, true),
      Claiming("call_pure_packed", "Calls a builtin that has no side effect.", builtin, Kind::kRest,
               false),
      {.name = "call_inplace_packed",
       .summary = "Calls a builtin that changes the arguments at `inplace_indices`.",
       .parameters = {builtin,
                      {"args", Kind::kRest},
                      {"inplace_indices", Kind::kIntegers},
                      {"ty_args", Kind::kType, Atom(), "sinfo_args"}},
       .infer = InferInPlace,
       .has_effect = true},
      Claiming("call_builtin_with_ctx", "Calls a builtin on a tuple of arguments.", builtin,
               Kind::kTuple, true),
      {.name = "make_closure",
       .summary = "Binds a function's last parameters.",
       .parameters = {{"func", Kind::kValue}, {"args", Kind::kTuple}},
       .infer = InferMakeClosure},
      Claiming("invoke_closure", "Calls a closure.", closure, Kind::kTuple, true),
      Claiming("invoke_pure_closure", "Calls a closure that has no side effect.", closure,
               Kind::kTuple, false),
  };
}

}  // namespace limber::compiler
