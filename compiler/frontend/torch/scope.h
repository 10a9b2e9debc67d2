// What the names and the symbols of a PyTorch graph stand for.

#ifndef LIMBER_COMPILER_FRONTEND_TORCH_SCOPE_H_
#define LIMBER_COMPILER_FRONTEND_TORCH_SCOPE_H_

#include <string>
#include <unordered_map>

#include "compiler/frontend/torch/graph.h"
#include "compiler/ir/graph/builder.h"

namespace limber::compiler::torch {

// Thrown where a name has no value, because the node that gives it was refused.
struct Undefined {
  std::string name;
};

// An inner graph sees the values and the symbols of the outer one.
class Scope {
 public:
  explicit Scope(Builder& builder, const Scope* outer = nullptr)
      : builder_(builder), outer_(outer) {}

  Builder& builder() const { return builder_; }

  Atom Evaluate(const Term& term) const;
  // Whether it is a complex tensor or number, or a list that holds one.
  bool IsComplex(const Term& term) const;

  const Expr* FindSymbol(const std::string& name) const;
  void DefineSymbol(const std::string& name, const Expr& value) { symbols_.emplace(name, value); }

  // Checks `value` against what PyTorch has declared, and gives it that name. A symbol that stands
  // alone in the declaration, and is new, takes its value from here.
  Atom Define(const Declaration& declared, Atom value);

 private:
  struct Named {
    Atom value;
    bool is_complex;
  };

  const Named* FindValue(const std::string& name) const;
  bool CanEvaluate(const Term& term) const;

  Builder& builder_;
  const Scope* outer_;
  std::unordered_map<std::string, Named> values_;
  std::unordered_map<std::string, Expr> symbols_;
};

}  // namespace limber::compiler::torch

#endif  // LIMBER_COMPILER_FRONTEND_TORCH_SCOPE_H_
