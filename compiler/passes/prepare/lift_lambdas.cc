// lift-lambdas: a local function becomes a global one, whose trailing parameters are the values and
// symbols that it captured, and its binding becomes a closure over them.

#include <string>
#include <utility>
#include <vector>

#include "compiler/ir/graph/traverse.h"
#include "compiler/passes/passes.h"

namespace limber::compiler {
namespace {

// The variables that `local` uses but doesn't define, in order of first use.
Atoms CapturedVariables(const Binding& local) {
  const Block& body = local.blocks[0];
  AtomSet seen(body.parameters.begin(), body.parameters.end());
  seen.insert(local.variable);
  VisitBindings(body, [&](const Binding& binding) { seen.insert(binding.variable); });
  Atoms captured;
  VisitUses(body, [&](const Atom& leaf) {
    if (leaf.IsVariable() && seen.insert(leaf).second) captured.push_back(leaf);
  });
  return captured;
}

// The enclosing scope's symbols that `local` mentions and that no captured variable's shape brings.
Exprs CapturedSymbols(const Builder& outer, const Binding& local, const Atoms& variables) {
  ExprSet seen;
  for (const Atom& variable : variables) {
    if (const std::optional<Exprs>& sizes = variable.type().dimensions) {
      seen.insert(sizes->begin(), sizes->end());
    }
  }
  Exprs captured;
  const auto search = [&](const Atom& atom) {
    if (atom.Is(Atom::Kind::kGlobal)) return;
    VisitDimensions(atom.type(), [&](const Expr& size) {
      for (const Expr& symbol : FreeVariables(size)) {
        if (outer.IsDefined(symbol) && seen.insert(symbol).second) captured.push_back(symbol);
      }
    });
  };
  const Block& body = local.blocks[0];
  search(local.variable);
  for (const Atom& parameter : body.parameters) search(parameter);
  VisitUses(body, search);
  VisitBindings(body, [&](const Binding& binding) { search(binding.variable); });
  return captured;
}

Binding BindClosure(const Binding& local, const Atom& global, const Atoms& captures) {
  if (captures.empty())
    return {local.variable, FindOperator("alias"), {global}, {}, local.location};
  return {local.variable,
          FindOperator("make_closure"),
          {global, Atom::Tuple(captures)},
          {},
          local.location};
}

// Adds the global function to `program`, and returns the binding that replaces `local`.
Binding Lift(Program& program, const std::string& outer_name, const AtomMap<std::string>& names,
             Builder& builder, const Binding& local) {
  const Type& type = local.variable.type();
  Function lifted{.name = program.UnusedName(outer_name + "_" + local.variable.text()),
                  .body = local.blocks[0],
                  .result_type = type.fields.empty() ? Type() : type.fields.back(),
                  .is_pure = type.is_pure,
                  .is_private = true,
                  .location = local.location};
  // A variable is defined once in each function, so a captured one can be its own parameter.
  Atoms captures = CapturedVariables(local);
  Atoms& parameters = lifted.body.parameters;
  parameters.insert(parameters.end(), captures.begin(), captures.end());
  for (const Atom& capture : captures) {
    const auto found = names.find(capture);
    if (found != names.end()) lifted.body.names.push_back({found->second, local.location, capture});
  }
  for (const Expr& symbol : CapturedSymbols(builder, local, captures)) {
    captures.push_back(Atom::Scalar(symbol));
    parameters.push_back(
        builder.NewVariable(symbol->text + "_value", Type::ScalarWithValue(symbol)));
  }
  Binding closure = BindClosure(local, Atom::Global(lifted.name, lifted.type()), captures);
  if (CountUses(lifted.body).contains(local.variable)) {
    lifted.body.bindings.insert(lifted.body.bindings.begin(), closure);
  }
  program.functions.push_back(std::move(lifted));
  return closure;
}

// A closure that is made in sight is called directly, and any other is invoked.
std::optional<Atom> ResolveCall(Builder& builder, const Binding& binding) {
  if (binding.Is("alias") && binding.arguments[0].Is(Atom::Kind::kGlobal)) {
    return binding.arguments[0];
  }
  if (!binding.Is("call") || !binding.arguments[0].IsVariable()) return std::nullopt;
  const Atom& callee = binding.arguments[0];
  const Binding* made = builder.FindBinding(callee);
  Binding call = binding;
  if (made != nullptr && made->Is("make_closure")) {
    Atoms arguments = binding.arguments[1].fields();
    const Atoms& captures = made->arguments[1].fields();
    arguments.insert(arguments.end(), captures.begin(), captures.end());
    call.arguments = {made->arguments[0], Atom::Tuple(std::move(arguments))};
  } else {
    const bool is_pure = callee.type().Is(Type::Kind::kCallable) && callee.type().is_pure;
    call.op = FindOperator(is_pure ? "invoke_pure_closure" : "invoke_closure");
    call.arguments.push_back(Atom::OfType(binding.variable.type()));
  }
  builder.Emit(std::move(call));
  return binding.variable;
}

bool HasFunctionValues(const Function& function) {
  bool found = false;
  VisitBindings(function.body, [&](const Binding& binding) {
    found |= binding.variable.type().Is(Type::Kind::kCallable) ||
             (binding.Is("call") && binding.arguments[0].IsVariable());
  });
  return found;
}

}  // namespace

void LiftLambdas(Program& program) {
  for (size_t i = 0, count = program.functions.size(); i < count; ++i) {
    if (!HasFunctionValues(program.functions[i])) continue;
    const Function outer = program.functions[i];  // A copy, as lifting moves the functions.
    const AtomMap<std::string> names = SourceNames(outer.body);
    Function rewritten = RewriteFunction(
        program, outer, [&](Builder& builder, const Binding& binding) -> std::optional<Atom> {
          if (!binding.Is("function")) return std::nullopt;
          builder.Emit(Lift(program, outer.name, names, builder, binding));
          return binding.variable;
        });
    program.functions[i] = std::move(rewritten);
  }
  for (Function& function : program.functions) {
    if (HasFunctionValues(function)) function = RewriteFunction(program, function, ResolveCall);
  }
}

}  // namespace limber::compiler
