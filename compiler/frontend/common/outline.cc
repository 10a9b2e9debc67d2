// Outlines only ever widen, and ranks have a limit, so a loop's outlines settle.

#include "compiler/frontend/common/outline.h"

#include <algorithm>
#include <string>
#include <utility>

#include "compiler/ir/arith/traverse.h"

namespace limber::compiler {
namespace {

std::string KindText(const Outline& outline) {
  return absl::StrCat(outline.is_sequence ? "a sequence of " : "",
                      outline.is_text ? "strings" : std::string(Name(outline.dtype)));
}

}  // namespace

Outline Outline::OfRank(int rank) const {
  return {dtype, {{rank, shapes.at(rank)}}, is_text, is_sequence, is_optional};
}

bool Outline::Widen(const Outline& other, const Analyzer& analyzer) {
  if (KindText(*this) != KindText(other))
    Fail("a value cannot be both ", KindText(*this), " and ", KindText(other));
  if (keys != other.keys || has_text_keys != other.has_text_keys)
    Fail("a value's maps must always have the same keys");
  bool has_changed = other.is_optional && !std::exchange(is_optional, true);
  for (const auto& [rank, theirs] : other.shapes) {
    const auto [entry, is_new] = shapes.emplace(rank, theirs);
    has_changed |= is_new;
    for (int axis = 0; !is_new && axis < rank; ++axis) {
      std::optional<Expr>& size = entry->second[axis];
      const std::optional<Expr>& their_size = theirs[axis];
      if (!size || (their_size && analyzer.CanProveEqual(*size, *their_size))) continue;
      size.reset();
      has_changed = true;
    }
  }
  return has_changed;
}

void Outline::ForgetUndefined(const Builder& builder) {
  const auto is_defined = [&](const Expr& symbol) { return builder.IsDefined(symbol); };
  for (auto& [rank, known] : shapes) {
    for (std::optional<Expr>& size : known) {
      if (size && !std::ranges::all_of(FreeVariables(*size), is_defined)) size.reset();
    }
  }
}

Type Outline::NewType(Builder& builder) const {
  if (is_sequence || is_optional) return {};
  if (!is_tensor()) return Type::TensorOfRank(dtype, -1);
  Exprs shape;
  for (const std::optional<Expr>& size : sizes())
    shape.push_back(size ? *size : builder.NewSymbol("size"));
  return Type::Tensor(dtype, std::move(shape));
}

Outline Outlines::Of(const Atom& value) const {
  if (!value.type().IsTensor() || !value.type().dimensions) {
    if (!known_.contains(value)) Fail("expected a tensor, but got ", ToString(value.type()));
    return known_.at(value);
  }
  Outline outline = known_.contains(value) ? known_.at(value) : Outline{value.dtype()};
  outline.shapes = {{value.rank(), {value.shape().begin(), value.shape().end()}}};
  return outline;
}

Atom Outlines::Set(const Atom& value, const Outline& outline) {
  if (!outline.is_tensor() || outline.is_text || !outline.keys.empty())
    known_.insert_or_assign(value, outline);
  return value;
}

Atom Outlines::Cast(const Atom& value, const Outline& outline) {
  return Set(builder_.MatchCast(value, outline.NewType(builder_)), outline);
}

Branch Outlines::BuildBranch(absl::FunctionRef<Atoms()> body) {
  Branch branch = {builder_.BuildBlock({}, [&] { return Atom::Tuple(body()); })};
  for (const Atom& value : branch.block.result.fields())
    branch.outlines.emplace_back(Of(value)).ForgetUndefined(builder_);
  return branch;
}

std::vector<Outline> Outlines::Join(const std::vector<Branch>& branches) const {
  std::vector<Outline> joined = branches[0].outlines;
  for (const Branch& branch : branches) {
    if (branch.outlines.size() != joined.size())
      Fail("the branches give different numbers of values");
    for (size_t i = 0; i < joined.size(); ++i)
      joined[i].Widen(branch.outlines[i], builder_.analyzer());
  }
  return joined;
}

Atoms Outlines::Choose(const Atoms& conditions, std::vector<Branch> branches) {
  const std::vector<Outline> joined = Join(branches);
  Block rest = std::move(branches.back().block);
  for (size_t i = branches.size() - 1; i-- > 1;) {
    rest = builder_.BuildBlock({}, [&] {
      return builder_.If(conditions[i], std::move(branches[i].block), std::move(rest));
    });
  }
  const Atom chosen = builder_.If(conditions[0], std::move(branches[0].block), std::move(rest));
  Atoms values;
  for (int i = 0; i < std::ssize(joined); ++i)
    values.push_back(Cast(builder_.Field(chosen, i), joined[i]));
  return values;
}

Atom CallBuiltin(Builder& builder, const char* name, Atoms arguments, Type result) {
  return builder.Call("call_pure_packed", {Atom::String(name), Atom::Tuple(std::move(arguments)),
                                           Atom::OfType(std::move(result))});
}

Expr SizeFromBuiltin(Builder& builder, const char* name, const Atom& argument) {
  return builder.WithSymbols(CallBuiltin(builder, name, {argument}, Type::ShapeOfRank(1)))
      .shape()[0];
}

}  // namespace limber::compiler
