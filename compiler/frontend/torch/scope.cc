// PyTorch has simplified its sizes under assumptions, such as that none is 0 or 1. Limber's own
// sizes need none, so wherever the two cannot be proved equal, that becomes a check.

#include "compiler/frontend/torch/scope.h"

#include <algorithm>

#include "compiler/frontend/torch/formulas.h"
#include "compiler/ir/arith/printer.h"
#include "compiler/ops/common/support.h"

namespace limber::compiler::torch {

const Expr* Scope::FindSymbol(const std::string& name) const {
  if (const auto found = symbols_.find(name); found != symbols_.end()) return &found->second;
  return outer_ != nullptr ? outer_->FindSymbol(name) : nullptr;
}

const Scope::Named* Scope::FindValue(const std::string& name) const {
  if (const auto found = values_.find(name); found != values_.end()) return &found->second;
  return outer_ != nullptr ? outer_->FindValue(name) : nullptr;
}

Atom Scope::Evaluate(const Term& term) const {
  if (term.kind == Term::Kind::kValue) {
    if (const Named* named = FindValue(term.name)) return named->value;
    throw Undefined{term.name};
  }
  if (term.kind == Term::Kind::kSymbol) {
    if (const Expr* value = FindSymbol(term.name)) return Atom::Scalar(*value);
    throw Undefined{term.name};
  }
  if (term.kind == Term::Kind::kGraph) return Atom::String("a graph");
  if (term.kind == Term::Kind::kLiteral) return term.literal;
  Atoms items;
  for (const Term& item : term.items) items.push_back(Evaluate(item));
  Atom list = Atom::Tuple(std::move(items));
  if (term.kind == Term::Kind::kList || term.name == "complex") return list;
  return Atom::Scalar(builder_.analyzer().Simplify(ApplyFormula(term.name, list.scalars())));
}

bool Scope::IsComplex(const Term& term) const {
  if (term.kind == Term::Kind::kValue)
    return FindValue(term.name) != nullptr && FindValue(term.name)->is_complex;
  if (term.kind == Term::Kind::kFormula) return term.name == "complex";
  return std::ranges::any_of(term.items, [&](const Term& item) { return IsComplex(item); });
}

bool Scope::CanEvaluate(const Term& term) const {
  if (term.kind == Term::Kind::kSymbol) return FindSymbol(term.name) != nullptr;
  return std::ranges::all_of(term.items, [&](const Term& item) { return CanEvaluate(item); });
}

Atom Scope::Define(const Declaration& declared, Atom value) {
  value = builder_.WithSymbols(value);
  if (!declared.is_scalar) value = Converted(builder_, value, declared.dtype);
  const Exprs ours = declared.is_scalar ? Exprs{value.scalar()} : value.shape();
  if (ours.size() != declared.sizes.size())
    Fail("the result has the shape ", ToString(ours), ", but PyTorch gives it another rank");
  Exprs agreed = ours;
  for (size_t axis = 0; axis < ours.size(); ++axis) {
    const Term& size = declared.sizes[axis];
    if (!CanEvaluate(size)) {
      if (size.kind == Term::Kind::kSymbol) DefineSymbol(size.name, ours[axis]);
      // A bool is declared as whether a new symbol is 1.
      if (size.name == "Equality" && size.items.at(0).kind == Term::Kind::kSymbol)
        DefineSymbol(size.items[0].name, Cast(DType::kInt64, ours[axis]));
      continue;
    }
    const Expr theirs = Cast(ours[axis]->dtype, Evaluate(size).scalar());
    if (IsFloat(theirs->dtype) || builder_.analyzer().CanProveEqual(ours[axis], theirs)) continue;
    builder_.RequireEqual(ours[axis], theirs, "a size differs from the one that PyTorch traced");
    agreed[axis] = theirs;
  }
  if (!declared.is_scalar && agreed != ours) value = Reshape(builder_, value, agreed);
  values_.insert_or_assign(declared.name, Named{value, declared.is_complex});
  return value;
}

}  // namespace limber::compiler::torch
