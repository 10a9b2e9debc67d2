// Verifies a program: global names, the scopes of variables and symbols, and the form of bindings.

#include "compiler/ir/graph/verifier.h"

#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/ir/graph/traverse.h"
#include "compiler/ir/loop/traverse.h"
#include "compiler/ir/loop/verifier.h"

namespace limber::compiler {
namespace {

// The number of parameters of each function and prim function.
using Globals = std::unordered_map<std::string, size_t>;

size_t BlockCount(const Binding& binding) {
  if (binding.Is("if")) return 2;
  return binding.Is("fused") || binding.Is("function") ? 1 : 0;
}

class Verifier {
 public:
  Verifier(const Globals& globals, const Function& function)
      : globals_(globals), function_(function), location_(function.location) {}

  void Run() { Check(function_.body); }

 private:
  template <typename... Pieces>
  [[noreturn]] void Reject(const Pieces&... pieces) const {
    FailAt(location_, "in the function ", function_.name, ", ", pieces...);
  }

  void Define(const Atom& variable) {
    if (!variable.IsVariable()) Reject("only a variable can be defined");
    if (!is_in_scope_.emplace(variable, true).second) Reject(variable.text(), " is defined twice");
    variable_trail_.push_back(variable);
  }

  // Defines the symbols that stand alone in `type`.
  void DefineSymbols(const Type& type) {
    if (type.Is(Type::Kind::kCallable)) return;
    for (const Type& field : type.fields) DefineSymbols(field);
    if (!type.dimensions) return;
    for (const Expr& size : *type.dimensions) {
      if (size.Is(ExprKind::kVariable) && symbols_.insert(size).second) {
        symbol_trail_.push_back(size);
      }
    }
  }

  // A callable's type is left out, as its parameters define symbols of their own.
  void UseSymbols(const Type& type) const {
    if (type.Is(Type::Kind::kCallable)) return;
    for (const Type& field : type.fields) UseSymbols(field);
    if (!type.dimensions) return;
    for (const Expr& size : *type.dimensions) {
      if (size->operands.empty() && (size.AsInteger() || symbols_.contains(size))) continue;
      for (const Expr& symbol : FreeVariables(size)) {
        if (!symbols_.contains(symbol)) {
          Reject("the symbol ", symbol->text, " is used where it is not defined");
        }
      }
    }
  }

  void Use(const Atom& atom) const {
    VisitLeaves(atom, [&](const Atom& leaf) {
      if (leaf.IsVariable()) {
        const auto found = is_in_scope_.find(leaf);
        if (found == is_in_scope_.end() || !found->second) {
          Reject(leaf.text(), " is used where it is not defined");
        }
      } else if (leaf.Is(Atom::Kind::kGlobal)) {
        if (!globals_.contains(leaf.text())) Reject("there is no function named ", leaf.text());
      } else if (leaf.Is(Atom::Kind::kShape) || leaf.Is(Atom::Kind::kScalar) ||
                 leaf.Is(Atom::Kind::kType)) {
        UseSymbols(leaf.type());
      }
    });
  }

  void Check(const Block& block) {
    const size_t variable_count = variable_trail_.size();
    const size_t symbol_count = symbol_trail_.size();
    for (const Atom& parameter : block.parameters) {
      Define(parameter);
      DefineSymbols(parameter.type());
    }
    for (const Atom& parameter : block.parameters) UseSymbols(parameter.type());
    for (const Binding& binding : block.bindings) Check(binding);
    Use(block.result);
    for (; variable_trail_.size() > variable_count; variable_trail_.pop_back()) {
      is_in_scope_[variable_trail_.back()] = false;
    }
    for (; symbol_trail_.size() > symbol_count; symbol_trail_.pop_back()) {
      symbols_.erase(symbol_trail_.back());
    }
  }

  void CheckForm(const Binding& binding) const {
    if (binding.op == nullptr) Reject("a binding has no operator");
    const Operator& op = *binding.op;
    if (binding.arguments.size() != op.parameters.size()) {
      Reject("R.", op.name, " takes ", op.parameters.size(), " arguments but is given ",
             binding.arguments.size());
    }
    if (binding.blocks.size() != BlockCount(binding)) {
      Reject("R.", op.name, " takes ", BlockCount(binding), " blocks but is given ",
             binding.blocks.size());
    }
    for (const Block& block : binding.blocks) {
      if (!binding.Is("function") && !block.parameters.empty()) {
        Reject("a block of R.", op.name, " cannot have parameters");
      }
    }
  }

  void CheckCall(const Atom& callee, size_t given) const {
    if (!callee.Is(Atom::Kind::kGlobal)) return;
    const size_t wanted = globals_.at(callee.text());
    if (given != wanted) {
      Reject(callee.text(), " takes ", wanted, " arguments but is given ", given);
    }
  }

  void Check(const Binding& binding) {
    location_ = binding.location.known() ? binding.location : function_.location;
    CheckForm(binding);
    if (binding.Is("match_cast")) {
      Use(binding.arguments[0]);
      DefineSymbols(binding.arguments[1].type());
    }
    for (const Atom& argument : binding.arguments) Use(argument);
    if (binding.Is("call")) CheckCall(binding.arguments[0], binding.arguments[1].fields().size());
    UseSymbols(binding.variable.type());

    const bool may_recurse = binding.Is("function");
    if (may_recurse) Define(binding.variable);
    for (const Block& block : binding.blocks) Check(block);
    if (!may_recurse) Define(binding.variable);
  }

  const Globals& globals_;
  const Function& function_;
  Location location_;
  AtomMap<bool> is_in_scope_;  // Every variable so far.
  Atoms variable_trail_;
  ExprSet symbols_;
  Exprs symbol_trail_;
};

void CheckHelperCalls(const PrimFunc& kernel, const Globals& globals) {
  VisitStmts(kernel.body, [&](const Stmt& stmt) {
    const auto* invoke = stmt.As<Invoke>();
    if (invoke == nullptr) return;
    const auto found = globals.find(invoke->helper);
    if (found == globals.end() || found->second != invoke->arguments.size()) {
      FailAt(kernel.location, "in the prim function ", kernel.name, ", there is no helper named ",
             invoke->helper, " that takes ", invoke->arguments.size(), " arguments");
    }
  });
}

}  // namespace

void Verify(const Program& program) {
  Globals globals;
  const auto declare = [&](const std::string& name, size_t count, const Location& location) {
    if (!globals.emplace(name, count).second) FailAt(location, "two functions are named ", name);
  };
  for (const PrimFunc& kernel : program.kernels) {
    declare(kernel.name, kernel.parameters.size(), kernel.location);
  }
  for (const Function& function : program.functions) {
    declare(function.name, function.body.parameters.size(), function.location);
  }
  for (const PrimFunc& kernel : program.kernels) {
    Verify(kernel);
    CheckHelperCalls(kernel, globals);
  }
  for (const Function& function : program.functions) Verifier(globals, function).Run();
}

}  // namespace limber::compiler
