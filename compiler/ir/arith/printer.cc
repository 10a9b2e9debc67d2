// Writes scalar expressions: exactly for a script, or plainly for a message.

#include "compiler/ir/arith/printer.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "compiler/ir/arith/precedence.h"
#include "compiler/ir/arith/python_text.h"
#include "compiler/ir/arith/traverse.h"

namespace limber::compiler {
namespace {

using precedence::Precedence;
using enum Precedence;

struct Notation {
  const char* sign;
  Precedence precedence;
};

// A repeated part with more nodes than this is written once and named.
constexpr int kLargestRepeatedPart = 24;

const char* ReductionName(ExprKind combiner) {
  if (combiner == ExprKind::kAdd) return "sum";
  if (combiner == ExprKind::kMultiply) return "prod";
  return combiner == ExprKind::kMin ? "amin" : "amax";
}

bool IsBareLiteral(const Expr& expr) {
  return expr.Is(ExprKind::kInteger) &&
         (expr->dtype == DType::kInt64 || expr->dtype == DType::kBool);
}

// Says which large parts get a name. A name given inside a generator ends with it, as it may stand
// for uses of its variable. So a part is named only where the text meets it again within that
// scope: any other sharing is lost on the reader, who gives each generator a new variable.
class Repeats {
 public:
  struct Place {
    size_t first;  // The earlier place whose name stands here, or else this one.
    bool is_repeated = false;
    std::string name = {};
  };

  explicit Repeats(const Expr& root) {
    if (root->depth <= 2) return;
    Visit(root, [&](const Expr& node) {
      int size = node.Is(ExprKind::kReduce) ? kLargestRepeatedPart : 1;
      for (const Expr& operand : node->operands) size += sizes_.at(operand);
      sizes_.emplace(node, std::min(size, kLargestRepeatedPart + 1));
    });
    Meet(root);
  }

  // To be called with each node in the order of the text. Null if `expr` needs no name here.
  Place* Next(const Expr& expr) {
    if (!IsLarge(expr)) return nullptr;
    Place& place = places_[places_[next_++].first];
    return place.is_repeated ? &place : nullptr;
  }

 private:
  bool IsLarge(const Expr& expr) const {
    return !sizes_.empty() && sizes_.at(expr) > kLargestRepeatedPart;
  }

  void Meet(const Expr& expr) {
    if (!IsLarge(expr)) return;
    const auto [entry, is_new] = in_scope_.try_emplace(expr, places_.size());
    places_.push_back({entry->second});
    if (!is_new) {
      places_[entry->second].is_repeated = true;
      return;
    }
    order_.push_back(expr);
    if (expr.Is(ExprKind::kReduce)) {
      MeetInOwnScope(expr[2]);
      MeetInOwnScope(expr[1]);
    } else {
      for (const Expr& operand : expr->operands) Meet(operand);
    }
  }

  void MeetInOwnScope(const Expr& expr) {
    const size_t outer = order_.size();
    Meet(expr);
    for (; order_.size() > outer; order_.pop_back()) in_scope_.erase(order_.back());
  }

  ExprMap<int> sizes_;  // Of the tree that a node unfolds to, counted only while it is small.
  ExprMap<size_t> in_scope_;
  Exprs order_;
  std::vector<Place> places_;
  size_t next_ = 0;
};

class ExprPrinter {
 public:
  // With no `names`, the text is for a message: no `T.`, no dtypes, and names as they are.
  ExprPrinter(const Expr& root, Names* names) : names_(names), repeats_(root) {
    Write(root, kLoosest);
  }

  const std::string& text() const { return text_; }

 private:
  bool exact() const { return names_ != nullptr; }

  std::string NameOf(const void* node, const std::string& hint) {
    return exact() ? names_->Of(node, hint) : hint;
  }

  void Write(const Expr& expr, Precedence context) {
    Repeats::Place* part = repeats_.Next(expr);
    if (part == nullptr) {
      WriteNode(expr, context);
    } else if (!part->name.empty()) {
      text_ += part->name;
    } else {
      part->name = NameOf(part, exact() ? "part" : absl::StrCat("part_", named_++));
      absl::StrAppend(&text_, "(", part->name, " := ");
      WriteNode(expr, kLoosest);
      text_ += ')';
    }
  }

  std::optional<Notation> FindNotation(const Expr& expr) const {
    const bool is_logic = expr->dtype == DType::kBool;
    switch (expr->kind) {
      case ExprKind::kAdd:
        return Notation{" + ", kSum};
      case ExprKind::kSubtract:
        return Notation{" - ", kSum};
      case ExprKind::kMultiply:
        return Notation{" * ", kTerm};
      case ExprKind::kFloorDivide:
        return Notation{" // ", kTerm};
      case ExprKind::kFloorModulo:
        return Notation{" % ", kTerm};
      case ExprKind::kNegate:
        return Notation{"-", kUnary};
      case ExprKind::kEqual:
        return Notation{" == ", kComparison};
      case ExprKind::kNotEqual:
        return Notation{" != ", kComparison};
      case ExprKind::kLess:
        return Notation{" < ", kComparison};
      case ExprKind::kLessEqual:
        return Notation{" <= ", kComparison};
      case ExprKind::kXor:
        return Notation{" ^ ", kBitXor};
      case ExprKind::kShiftLeft:
        return Notation{" << ", kShift};
      case ExprKind::kShiftRight:
        return Notation{" >> ", kShift};
      case ExprKind::kNot:
        return is_logic ? Notation{"not ", kLogicalNot} : Notation{"~", kUnary};
      case ExprKind::kAnd:
        return IsPlainLogic(expr) ? Notation{" and ", kLogicalAnd} : Notation{" & ", kBitAnd};
      case ExprKind::kOr:
        return IsPlainLogic(expr) ? Notation{" or ", kLogicalOr} : Notation{" | ", kBitOr};
      case ExprKind::kDivide:
        return OnlyIf(IsFloat(expr->dtype), {" / ", kTerm});
      case ExprKind::kSizeAdd:
        return OnlyIf(!exact(), {" + ", kSum});
      case ExprKind::kSizeSubtract:
        return OnlyIf(!exact(), {" - ", kSum});
      case ExprKind::kSizeMultiply:
        return OnlyIf(!exact(), {" * ", kTerm});
      default:
        return std::nullopt;
    }
  }

  static std::optional<Notation> OnlyIf(bool applies, Notation notation) {
    return applies ? std::optional(notation) : std::nullopt;
  }

  // `and` and `or` would skip a right side that these nodes evaluate.
  bool IsPlainLogic(const Expr& expr) const {
    return expr->dtype == DType::kBool && !(exact() && NeedsGuard(expr[1]));
  }

  void WriteNode(const Expr& expr, Precedence context) {
    const std::optional<Notation> notation = FindNotation(expr);
    if (!notation) {
      WritePrimary(expr);
      return;
    }
    const Precedence own = notation->precedence;
    const auto tighter = static_cast<Precedence>(own + 1);
    if (own < context) text_ += '(';
    const bool is_prefix = expr->operands.size() == 1;
    if (is_prefix) text_ += notation->sign;
    if (exact() && std::ranges::all_of(expr->operands, IsBareLiteral)) {
      // Among bare literals this would be Python's arithmetic, which leaves no node.
      absl::StrAppend(&text_, "T.", DTypeText(expr[0]), "(", LiteralText(expr[0]), ")");
    } else {
      Write(expr[0], own == kComparison ? tighter : own);
    }
    if (!is_prefix) {
      text_ += notation->sign;
      Write(expr[1], tighter);
    }
    if (own < context) text_ += ')';
  }

  void WritePrimary(const Expr& expr) {
    switch (expr->kind) {
      case ExprKind::kInteger:
      case ExprKind::kReal:
        text_ += LiteralText(expr);
        return;
      case ExprKind::kVariable:
        text_ += NameOf(expr.get(), expr->text);
        return;
      case ExprKind::kLoad:
        text_ += NameOf(expr->buffer.get(), expr->buffer->name) + '[';
        WriteOperands(expr);
        text_ += expr->operands.empty() ? "()]" : "]";
        return;
      case ExprKind::kReduce:
        WriteReduce(expr);
        return;
      default:
        WriteCall(expr);
    }
  }

  std::string LiteralText(const Expr& expr) const {
    const bool is_real = expr.Is(ExprKind::kReal);
    std::string digits =
        is_real ? RealText(expr->dtype, expr->real) : IntegerText(expr->dtype, expr->integer);
    if (!exact() || IsBareLiteral(expr)) return digits;
    if (is_real && !std::isfinite(expr->real)) digits = Quote(digits);
    return absl::StrCat("T.", DTypeText(expr), "(", digits, ")");
  }

  void WriteOperands(const Expr& expr) {
    for (size_t i = 0; i < expr->operands.size(); ++i) {
      if (i > 0) text_ += ", ";
      Write(expr[i], kLoosest);
    }
  }

  void WriteCall(const Expr& expr) {
    absl::StrAppend(&text_, exact() ? "T." : "", std::string(Describe(expr->kind).spelling), "(");
    if (expr.Is(ExprKind::kCast) || expr.Is(ExprKind::kReinterpret)) {
      text_ += Quote(DTypeText(expr)) + ", ";
    }
    if (expr.Is(ExprKind::kReduceLanes)) text_ += Quote(ReductionName(expr->combiner)) + ", ";
    WriteOperands(expr);
    if (expr.Is(ExprKind::kCheckedIndex)) text_ += ", " + Quote(expr->text);
    if (expr.Is(ExprKind::kRamp) || expr.Is(ExprKind::kBroadcast)) {
      absl::StrAppend(&text_, ", ", expr->lanes);
    }
    text_ += ')';
  }

  void WriteReduce(const Expr& expr) {
    const size_t outer_names = exact() ? names_->Mark() : 0;
    const std::string variable = NameOf(expr[0].get(), expr[0]->text);
    absl::StrAppend(&text_, exact() ? "T." : "", ReductionName(expr->combiner), "(");
    Write(expr[2], kLoosest);
    absl::StrAppend(&text_, " for ", variable, " in range(");
    Write(expr[1], kLoosest);
    text_ += "))";
    if (exact()) names_->Release(outer_names);
  }

  Names* names_;
  Repeats repeats_;
  int named_ = 0;
  std::string text_;
};

}  // namespace

std::string ScriptText(const Expr& expr, Names& names) {
  // Free variables keep their names, while those of shared parts last only for this expression.
  for (const Expr& variable : FreeVariables(expr)) names.Of(variable);
  const size_t mark = names.Mark();
  const ExprPrinter printer(expr, &names);
  names.Release(mark);
  return printer.text();
}

std::vector<std::string> ScriptTexts(const Exprs& exprs, Names& names) {
  std::vector<std::string> texts;
  for (const Expr& expr : exprs) texts.push_back(ScriptText(expr, names));
  return texts;
}

std::string ToString(const Expr& expr) { return ExprPrinter(expr, nullptr).text(); }

std::string ToString(const Exprs& shape) {
  std::vector<std::string> texts;
  for (const Expr& dimension : shape) texts.push_back(ToString(dimension));
  return TupleText(texts);
}

}  // namespace limber::compiler
