// Fixed and bounded symbols.

#include "compiler/frontend/common/dimensions.h"

#include <vector>

#include "absl/strings/str_join.h"

namespace limber::compiler {
namespace {

// A callable's symbols are its own.
void AddSymbols(const Type& type, ExprSet& seen, Exprs& symbols) {
  if (type.Is(Type::Kind::kCallable)) return;
  for (const Type& field : type.fields) AddSymbols(field, seen, symbols);
  for (const Expr& size : type.dimensions.value_or(Exprs())) {
    if (size.Is(ExprKind::kVariable) && seen.insert(size).second) symbols.push_back(size);
  }
}

}  // namespace

const DimensionRange* DimensionRanges::Find(const Expr& symbol) const {
  if (!symbol.Is(ExprKind::kVariable)) return nullptr;
  const auto found = ranges_.find(symbol->text);
  return found != ranges_.end() ? &found->second : nullptr;
}

ExprMap<Expr> DimensionRanges::FixedValues(const Exprs& symbols) {
  ExprMap<Expr> values;
  for (const Expr& symbol : symbols) {
    real_names_.insert(symbol->text);
    const DimensionRange* range = Find(symbol);
    if (range != nullptr && range->highest == range->lowest) values.emplace(symbol, range->lowest);
  }
  return values;
}

void DimensionRanges::RequireRange(Builder& builder, const Expr& symbol, const Expr& value) const {
  const DimensionRange* range = Find(symbol);
  if (range == nullptr) return;
  RequireBound(builder, symbol->text, value, range->lowest, /*is_upper=*/false);
  if (range->highest) RequireBound(builder, symbol->text, value, *range->highest, true);
}

void DimensionRanges::CheckNames() const {
  std::vector<std::string> unknown;
  for (const auto& [name, range] : ranges_) {
    if (!real_names_.contains(name)) unknown.push_back(name);
  }
  if (unknown.empty()) return;
  Fail("no input has a dimension named \"", absl::StrJoin(unknown, "\" or \""), "\"; ",
       real_names_.empty()
           ? "every size is a number"
           : absl::StrCat("the names are \"", absl::StrJoin(real_names_, "\", \""), "\""));
}

Exprs SignatureSymbols(const Atoms& parameters) {
  ExprSet seen;
  Exprs symbols;
  for (const Atom& parameter : parameters) AddSymbols(parameter.type(), seen, symbols);
  return symbols;
}

Type WithValues(const Type& type, const ExprMap<Expr>& values) {
  return MapDimensions(type, [&](const Expr& size) { return Substitute(size, values); });
}

void RequireBound(Builder& builder, const std::string& name, const Expr& value, int64_t bound,
                  bool is_upper) {
  builder.Require(is_upper ? LessEqual(value, bound) : LessEqual(bound, value),
                  absl::StrCat(EscapeMessage(name), " is {0}, but its declared ",
                               is_upper ? "upper" : "lower", " bound is {1}"),
                  value, bound);
}

}  // namespace limber::compiler
