// Conversions of terms to plain values, and the matching of arguments with parameters.

#include "compiler/frontend/script/terms/term.h"

#include <algorithm>

#include "compiler/ir/arith/printer.h"
#include "limber/value.h"

namespace limber::compiler::script {
namespace {

constexpr int64_t kMaxSequenceWeight = int64_t{1} << 22;

std::string Describe(const Atom& atom) {
  if (atom.IsNone()) return "None";
  if (atom.Is(Atom::Kind::kString)) return "a string";
  if (atom.Is(Atom::Kind::kDType)) return "a dtype";
  return (atom.Is(Atom::Kind::kType) ? "the type " : "a value of type ") + ToString(atom.type());
}

}  // namespace

bool Term::IsScalar() const {
  const bool is_value = Is(Atom::Kind::kVariable) || Is(Atom::Kind::kScalar);
  return IsNumber() || As<Expr>() != nullptr ||
         (is_value && As<Atom>()->type().Is(Type::Kind::kScalar));
}

Sequence MakeSequence(Terms items) {
  Sequence sequence = {nullptr, 1, std::ssize(items)};
  for (const Term& item : items) {
    const Dictionary* dictionary = item.As<Dictionary>();
    const Sequence* inner =
        dictionary != nullptr ? &dictionary->keys_and_values : item.As<Sequence>();
    if (inner == nullptr) continue;
    sequence.depth = std::max(sequence.depth, inner->depth + 1);
    sequence.weight += inner->weight;
  }
  if (sequence.depth > kMaxNesting) Fail("tuples are nested more than ", kMaxNesting, " deep");
  if (sequence.weight > kMaxSequenceWeight) {
    Fail("a tuple or a list may hold at most ", kMaxSequenceWeight, " items in all");
  }
  sequence.items = std::make_shared<const Terms>(std::move(items));
  return sequence;
}

std::string Describe(const Term& term) {
  if (const Atom* atom = term.As<Atom>()) return Describe(*atom);
  if (const Expr* expr = term.As<Expr>()) {
    return absl::StrCat("the ", std::string(Name((*expr)->dtype)), " expression ", ToString(*expr));
  }
  if (const Path* path = term.As<Path>()) return path->text;
  if (term.As<Buffer>() != nullptr) return "a buffer";
  if (term.As<Declaration>() != nullptr) return "a declaration, which must be assigned to a name";
  if (term.As<Handle>() != nullptr) return "a handle, which only T.match_buffer takes";
  if (term.As<Sequence>() != nullptr) return "a tuple";
  if (term.As<Dictionary>() != nullptr) return "a dict";
  if (term.As<bool>() != nullptr) return "a bool";
  return term.As<double>() != nullptr ? "a float" : "an integer";
}

const Terms& ToItems(const Term& term) {
  if (const Sequence* sequence = term.As<Sequence>()) return *sequence->items;
  Fail("expected a tuple or a list, but got ", Describe(term));
}

const std::string& ToText(const Term& term) {
  if (!term.Is(Atom::Kind::kString)) Fail("expected a string, but got ", Describe(term));
  return term.As<Atom>()->text();
}

int64_t ToInteger(const Term& term) {
  if (const int64_t* integer = term.As<int64_t>()) return *integer;
  if (const Expr* expr = term.As<Expr>()) {
    if (const std::optional<int64_t> integer = expr->AsInteger()) return *integer;
  }
  Fail("expected an integer literal, but got ", Describe(term));
}

bool ToBool(const Term& term) {
  if (const bool* flag = term.As<bool>()) return *flag;
  if (!term.IsScalar()) Fail("expected True or False, but got ", Describe(term));
  return ToInteger(term) != 0;
}

std::optional<DType> DTypeOfPath(std::string_view path) {
  return path.starts_with("T.") ? ParseDType(path.substr(2)) : std::nullopt;
}

DType ToDType(const Term& term) {
  if (term.Is(Atom::Kind::kDType)) return term.As<Atom>()->dtype();
  if (const Path* path = term.As<Path>()) {
    if (const std::optional<DType> dtype = DTypeOfPath(path->text)) return *dtype;
  }
  if (!term.Is(Atom::Kind::kString)) Fail("expected a dtype, but got ", Describe(term));
  if (const std::optional<DType> dtype = ParseDType(ToText(term))) return *dtype;
  std::vector<std::string> names(kDTypeCount);
  for (int i = 0; i < kDTypeCount; ++i) names[i] = Name(static_cast<DType>(i));
  Fail("there is no dtype '", ToText(term), "'", Suggestion(ToText(term), names));
}

std::vector<std::pair<std::string, Term>> ToEntries(const Term& term) {
  const Dictionary* dictionary = term.As<Dictionary>();
  if (dictionary == nullptr) Fail("expected a dict, but got ", Describe(term));
  const Terms& items = *dictionary->keys_and_values.items;
  std::vector<std::pair<std::string, Term>> entries;
  for (size_t i = 0; i < items.size(); i += 2) entries.emplace_back(ToText(items[i]), items[i + 1]);
  return entries;
}

Term LookUp(const Term& dictionary, const std::string& key) {
  std::vector<std::string> keys;
  for (auto& [known, value] : ToEntries(dictionary)) {
    if (known == key) return std::move(value);
    keys.push_back(known);
  }
  Fail("there is no key '", key, "'", Suggestion(key, keys));
}

Terms Arguments::Bind(std::initializer_list<std::string_view> parameters, size_t required) const {
  if (positional.size() > parameters.size()) {
    Fail(callee, " takes at most ", parameters.size(), " arguments, but is given ",
         positional.size());
  }
  const std::vector<std::string> names(parameters.begin(), parameters.end());
  Terms terms = positional;
  std::vector<bool> is_given(terms.size(), true);
  terms.resize(names.size());
  is_given.resize(names.size());
  for (const auto& [name, term] : keywords) {
    const size_t position = std::ranges::find(names, name) - names.begin();
    if (position == names.size())
      Fail(callee, " has no parameter '", name, "'", Suggestion(name, names));
    if (is_given[position]) Fail(callee, " is given '", name, "' twice");
    terms[position] = term;
    is_given[position] = true;
  }
  for (size_t i = 0; i < required; ++i) {
    if (!is_given[i]) Fail(callee, " needs the argument '", names[i], "'");
  }
  return terms;
}

void Arguments::Ignore(std::initializer_list<std::string_view> names) {
  std::erase_if(keywords, [&](const auto& keyword) {
    return std::ranges::find(names, keyword.first) != names.end();
  });
}

}  // namespace limber::compiler::script
