// Identifiers and literals as Python spells them. printer.cc has the expressions.

#include "compiler/ir/arith/python_text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <iterator>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/ir/arith/traverse.h"

namespace limber::compiler {
namespace {

// Python's keywords, and the names that printed text relies on.
constexpr std::string_view kReservedWords[] = {
    "False", "None",     "True",   "and",    "as",    "assert",   "async",  "await",    "break",
    "class", "continue", "def",    "del",    "elif",  "else",     "except", "finally",  "for",
    "from",  "global",   "if",     "import", "in",    "is",       "lambda", "nonlocal", "not",
    "or",    "pass",     "raise",  "return", "try",   "while",    "with",   "yield",    "I",
    "R",     "T",        "Module", "cls",    "float", "metadata", "range"};

// `/layer.0/Add` becomes `layer_0_Add`. Letters outside ASCII stay.
std::string Identifier(std::string_view hint) {
  std::string name;
  bool after_gap = false;
  for (const unsigned char c : hint) {
    const bool is_valid = absl::ascii_isalnum(c) || c == '_' || !absl::ascii_isascii(c);
    if (is_valid && after_gap && !name.empty()) name += '_';
    if (is_valid) name += static_cast<char>(c);
    after_gap = !is_valid;
  }
  if (name.empty() || absl::ascii_isdigit(name[0])) name.insert(0, "v");
  if (std::ranges::find(kReservedWords, name) != std::end(kReservedWords)) name += '_';
  return name;
}

template <typename Number>
std::string ShortestDigits(Number value) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr};
}

}  // namespace

std::string Names::Of(const void* node, std::string_view hint) {
  const auto [entry, is_new] = names_.try_emplace(node);
  if (!is_new) return entry->second;
  const std::string base = Identifier(only_hint_.empty() ? hint : only_hint_);
  std::string name = base;
  while (taken_.contains(name)) name = absl::StrCat(base, "_", ++taken_[base]);
  taken_[name] = 0;
  order_.push_back(node);
  return entry->second = name;
}

void Names::Release(size_t mark) {
  for (; order_.size() > mark; order_.pop_back()) {
    taken_.erase(names_.extract(order_.back()).mapped());
  }
}

std::string Quote(std::string_view text) {
  const std::string escaped = absl::Utf8SafeCEscape(std::string(text));
  std::string quoted = "\"";
  for (size_t i = 0; i < escaped.size(); ++i) {
    // An apostrophe needs no backslash between double quotes.
    if (escaped[i] == '\\' && escaped[++i] != '\'') quoted += '\\';
    quoted += escaped[i];
  }
  return quoted + '"';
}

std::string TupleText(const std::vector<std::string>& items) {
  return absl::StrCat("(", absl::StrJoin(items, ", "), items.size() == 1 ? ",)" : ")");
}

std::string RealText(DType dtype, double value) {
  if (std::isnan(value)) return "nan";
  std::string text = ShortestDigits(value);
  if (dtype != DType::kFloat64) {
    // The parser reads a double and rounds it again, which moves a few floats to a neighbour.
    const std::string shorter = ShortestDigits(static_cast<float>(value));
    double read = 0;
    if (absl::SimpleAtod(shorter, &read) && static_cast<float>(read) == value) text = shorter;
  }
  if (text.find_first_of(".ei") == std::string::npos) text += ".0";
  return text;
}

std::string IntegerText(DType dtype, int64_t value) {
  if (dtype == DType::kBool) return value != 0 ? "True" : "False";
  return dtype == DType::kUInt64 ? absl::StrCat(static_cast<uint64_t>(value)) : absl::StrCat(value);
}

std::string DTypeText(const Expr& expr) {
  const std::string name(Name(expr->dtype));
  return expr->lanes == 1 ? name : absl::StrCat(name, "x", expr->lanes);
}

std::string AnnotationText(const Expr& variable) {
  return variable->is_size ? "T.size" : "T." + DTypeText(variable);
}

bool NeedsGuard(const Expr& expr) {
  bool found = false;
  Visit(expr, [&](const Expr& node) {
    switch (node->kind) {
      case ExprKind::kDivide:
      case ExprKind::kRemainder:
      case ExprKind::kFloorDivide:
      case ExprKind::kFloorModulo:
        found |= !IsFloat(node->dtype) && node[1].AsInteger().value_or(0) == 0;
        break;
      case ExprKind::kLoad:
      case ExprKind::kCheckedIndex:
      case ExprKind::kSizeAdd:
      case ExprKind::kSizeSubtract:
      case ExprKind::kSizeMultiply:
        found = true;
        break;
      default:
        break;
    }
  });
  return found;
}

}  // namespace limber::compiler
