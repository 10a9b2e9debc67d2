// What a script's expression evaluates to, and the arguments of a call.

#ifndef LIMBER_COMPILER_FRONTEND_SCRIPT_TERMS_TERM_H_
#define LIMBER_COMPILER_FRONTEND_SCRIPT_TERMS_TERM_H_

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "compiler/ir/graph/nodes.h"
#include "limber/suggestions.h"

namespace limber::compiler::script {

struct Term;
using Terms = std::vector<Term>;

// One of the language's own names, such as `R.nn`, `R.nn.relu`, `T.float32` or `range`. The
// module's class is `cls`, whatever the script calls it.
struct Path {
  std::string text;
};

// `T.int64()` or `TypeVar("n")`: a variable that has no name yet.
struct Declaration {
  DType dtype;
  bool is_size;

  Expr Named(const std::string& name) const {
    return is_size ? Symbol(name) : Variable(name, dtype);
  }
};

// A kernel's `T.handle` parameter, which awaits its `T.match_buffer`.
struct Handle {
  size_t position;
};

// A tuple or a list. Aliases share their items, so the text's size bounds neither measure.
struct Sequence {
  std::shared_ptr<const Terms> items;
  int depth;
  int64_t weight;  // The items at any depth.
};

struct Dictionary {
  Sequence keys_and_values;
};

// Python's numbers stay apart from expressions until their use gives them a dtype. None, strings
// and types are atoms.
struct Term {
  std::variant<Atom, bool, int64_t, double, Expr, Buffer, Path, Declaration, Handle, Sequence,
               Dictionary>
      value;

  template <typename Alternative>
  const Alternative* As() const {
    return std::get_if<Alternative>(&value);
  }

  bool Is(Atom::Kind kind) const { return As<Atom>() != nullptr && As<Atom>()->Is(kind); }
  bool IsPath(std::string_view text) const {
    return As<Path>() != nullptr && As<Path>()->text == text;
  }
  bool IsNumber() const {
    return As<bool>() != nullptr || As<int64_t>() != nullptr || As<double>() != nullptr;
  }
  // A number, an expression, or a Relax value of type R.Prim.
  bool IsScalar() const;
};

Sequence MakeSequence(Terms items);

// For messages: "a string", "a value of type R.Shape".
std::string Describe(const Term& term);

// These throw CompileError for a term of another kind.
const Terms& ToItems(const Term& term);
const std::string& ToText(const Term& term);
int64_t ToInteger(const Term& term);
bool ToBool(const Term& term);
DType ToDType(const Term& term);  // From "float32", T.float32 or R.dtype("float32").
std::vector<std::pair<std::string, Term>> ToEntries(const Term& term);
Term LookUp(const Term& dictionary, const std::string& key);

// The dtype that a path such as `T.float32` names.
std::optional<DType> DTypeOfPath(std::string_view path);

struct Arguments {
  std::string callee;
  Terms positional;
  std::vector<std::pair<std::string, Term>> keywords;

  // One term for each of `parameters`, of which the first `required` must be given. Any other that
  // is missing is None.
  Terms Bind(std::initializer_list<std::string_view> parameters, size_t required) const;
  Term Only(std::string_view parameter) const { return Bind({parameter}, 1)[0]; }
  // Forgets keywords that mean nothing to Limber.
  void Ignore(std::initializer_list<std::string_view> names);
};

inline bool IsNone(const Term& term) { return term.Is(Atom::Kind::kNone); }

}  // namespace limber::compiler::script

#endif  // LIMBER_COMPILER_FRONTEND_SCRIPT_TERMS_TERM_H_
