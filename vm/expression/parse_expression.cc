// A precedence-climbing parser. Names may hold what ONNX exporters put in them.
#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "vm/base/errors.h"
#include "vm/expression/expression.h"

namespace limber::vm {
namespace {

using Kind = Expression::Kind;
using Parsed = absl::StatusOr<Expression>;

constexpr int kDeepest = 200;
constexpr int kMostNodes = 10'000;  // A chain of comparisons repeats its middle terms.
constexpr int kNotPrecedence = 3;
constexpr int kComparePrecedence = 4;
constexpr int kNegatePrecedence = 7;

// Longer spellings come first.
constexpr std::pair<std::string_view, int> kOperators[] = {
    {"or", 1}, {"and", 2}, {"==", 4}, {"!=", 4}, {"<=", 4}, {">=", 4}, {"<", 4},
    {">", 4},  {"+", 5},   {"-", 5},  {"*", 6},  {"//", 6}, {"/", 6},  {"%", 6}};

bool IsWordLetter(char letter) {
  return absl::ascii_isalnum(letter) || letter == '_' || !absl::ascii_isascii(letter);
}

Parsed Node(Kind kind, std::string_view text, std::vector<Expression> operands) {
  Expression node = {kind, std::string(text), std::move(operands)};
  for (const Expression& operand : node.operands)
    node.depth = std::max(node.depth, operand.depth + 1);
  for (const Expression& operand : node.operands) node.size += operand.size;
  if (node.size > kMostNodes)
    return Invalid("the expression has more parts than the limit of %d", kMostNodes);
  if (node.depth > kDeepest)
    return Invalid("the expression nests beyond the limit of %d", kDeepest);
  return node;
}

template <typename... Operands>
Parsed Apply(std::string_view name, Operands... operands) {
  std::vector<Expression> all;
  (all.push_back(std::move(operands)), ...);
  return Node(Kind::kApply, name, std::move(all));
}

Expression Literal(Value value) { return {.literal = std::move(value)}; }

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {}

  Parsed ParseAll() {
    LIMBER_ASSIGN_OR_RETURN(Expression expression, Parse(0));
    if (Peek() != '\0' || !rest_.empty()) return Expected("an operator");
    return expression;
  }

 private:
  char Peek() {
    while (!rest_.empty() && absl::ascii_isspace(rest_[0])) rest_.remove_prefix(1);
    return rest_.empty() ? '\0' : rest_[0];
  }

  bool Take(std::string_view token) {
    Peek();
    const bool runs_on =
        IsWordLetter(token[0]) && rest_.size() > token.size() && IsWordLetter(rest_[token.size()]);
    if (!rest_.starts_with(token) || runs_on) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  std::string Cut(size_t size) {
    const std::string piece(rest_.substr(0, size));
    rest_.remove_prefix(piece.size());
    return piece;
  }

  absl::Status Expected(const char* what) const {
    if (rest_.empty()) return Invalid("expected %s at the end", what);
    return Invalid("expected %s at '%s'", what, std::string(rest_.substr(0, 20)));
  }

  // Takes the operators that bind tighter than `precedence`.
  Parsed Parse(int precedence) {
    if (++nesting_ > kDeepest)
      return Invalid("the expression nests beyond the limit of %d", kDeepest);
    LIMBER_ASSIGN_OR_RETURN(Expression left, ParseUnary());
    const auto takes = [&](const auto& entry) {
      return entry.second > precedence && Take(entry.first);
    };
    std::optional<Expression> compared;  // The right side of a comparison that has just been read.
    for (const auto* found = std::ranges::find_if(kOperators, takes); found != std::end(kOperators);
         found = std::ranges::find_if(kOperators, takes)) {
      LIMBER_ASSIGN_OR_RETURN(Expression right, Parse(found->second));
      const bool compares = found->second == kComparePrecedence;
      if (compares && compared) {
        LIMBER_ASSIGN_OR_RETURN(Expression link, Apply(found->first, *compared, right));
        LIMBER_ASSIGN_OR_RETURN(left, Apply("and", std::move(left), std::move(link)));
      } else {
        LIMBER_ASSIGN_OR_RETURN(left, Apply(found->first, std::move(left), right));
      }
      compared = compares ? std::optional(std::move(right)) : std::nullopt;
    }
    --nesting_;
    return left;
  }

  Parsed ParseUnary() {
    const bool is_not = Take("not");
    if (is_not || Take("-")) {
      LIMBER_ASSIGN_OR_RETURN(Expression operand,
                              Parse(is_not ? kNotPrecedence : kNegatePrecedence));
      return Apply(is_not ? "not" : "negate", std::move(operand));
    }
    LIMBER_ASSIGN_OR_RETURN(Expression value, ParsePrimary());
    while (true) {
      if (Take(".shape")) {
        LIMBER_ASSIGN_OR_RETURN(value, Apply("shape", std::move(value)));
      } else if (Take("[")) {
        LIMBER_ASSIGN_OR_RETURN(value, ParseIndices(std::move(value)));
      } else {
        return value;
      }
    }
  }

  Parsed ParseIndices(Expression value) {
    std::vector<Expression> operands;
    operands.push_back(std::move(value));
    ++brackets_;
    do {
      LIMBER_ASSIGN_OR_RETURN(operands.emplace_back(), ParseIndex());
    } while (Take(",") && Peek() != ']');
    --brackets_;
    if (!Take("]")) return Expected("']'");
    return Node(Kind::kSubscript, "", std::move(operands));
  }

  Parsed ParseIndex() {
    if (Take("...")) return Expression{Kind::kEllipsis};
    std::vector<Expression> parts;
    do {
      const bool is_absent = Peek() == ':' || (!parts.empty() && (Peek() == ',' || Peek() == ']'));
      LIMBER_ASSIGN_OR_RETURN(parts.emplace_back(), is_absent ? Expression() : Parse(0));
    } while (parts.size() < 3 && Take(":"));
    if (parts.size() == 1) return std::move(parts[0]);
    parts.resize(3);
    return Node(Kind::kSlice, "", std::move(parts));
  }

  Parsed ParsePrimary() {
    const char first = Peek();
    if (Take("(")) {
      LIMBER_ASSIGN_OR_RETURN(Expression inner, Parse(0));
      return Take(")") ? Parsed(std::move(inner)) : Expected("')'");
    }
    if (Take("\"")) {
      const std::string name = Cut(rest_.find('"'));
      return Take("\"") ? Parsed(Expression{Kind::kName, name}) : Expected("a closing quote");
    }
    if (absl::ascii_isdigit(first) || first == '.') return ParseNumber();
    if (Take("true") || Take("True")) return Literal(Value::Bool(true));
    if (Take("false") || Take("False")) return Literal(Value::Bool(false));
    if (Take("nan")) return Literal(Value::Float(NAN));
    if (Take("inf")) return Literal(Value::Float(INFINITY));
    if (!IsWordLetter(first) && first != '%' && first != '$' && first != '/')
      return Expected("a value");
    const std::string name = Cut(NameLength());
    return Take("(") ? ParseCall(name) : Expression{Kind::kName, name};
  }

  size_t NameLength() const {
    const auto continues = [&](char letter) {
      return IsWordLetter(letter) || letter == '.' || (letter == ':' && brackets_ == 0) ||
             (letter == '/' && rest_[0] == '/');
    };
    const std::string_view name = {rest_.begin(),
                                   std::find_if_not(rest_.begin() + 1, rest_.end(), continues)};
    constexpr std::string_view kAttribute = ".shape";
    return name.size() - (name.ends_with(kAttribute) ? kAttribute.size() : 0);
  }

  Parsed ParseCall(const std::string& name) {
    if (name != "min" && name != "max")
      return Invalid("there is no function '%s', only min and max", name);
    LIMBER_ASSIGN_OR_RETURN(Expression first, Parse(0));
    if (!Take(",")) return Expected("','");
    LIMBER_ASSIGN_OR_RETURN(Expression second, Parse(0));
    return Take(")") ? Apply(name, std::move(first), std::move(second)) : Expected("')'");
  }

  Parsed ParseNumber() {
    size_t size = 1;
    const auto is_exponent_sign = [&] {
      return (rest_[size] == '-' || rest_[size] == '+') &&
             absl::ascii_tolower(rest_[size - 1]) == 'e';
    };
    while (size < rest_.size() &&
           (IsWordLetter(rest_[size]) || rest_[size] == '.' || is_exponent_sign()))
      ++size;
    const std::string text = Cut(size);
    if (int64_t integer = 0; absl::SimpleAtoi(text, &integer)) return Literal(Value::Int(integer));
    if (double real = 0; absl::SimpleAtod(text, &real)) return Literal(Value::Float(real));
    return Invalid("'%s' is not a number; if it is a name, put it in double quotes", text);
  }

  std::string_view rest_;
  int nesting_ = 0;
  int brackets_ = 0;
};

}  // namespace

absl::StatusOr<Expression> ParseExpression(std::string_view text) {
  return Parser(text).ParseAll();
}

std::vector<std::string> NamesIn(const Expression& expression) {
  if (expression.kind == Kind::kName) return {expression.text};
  std::vector<std::string> names;
  for (const Expression& operand : expression.operands) {
    std::ranges::move(NamesIn(operand), std::back_inserter(names));
  }
  return names;
}

}  // namespace limber::vm
