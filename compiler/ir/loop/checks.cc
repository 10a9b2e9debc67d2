// The numbers and the wording of kernels' run-time errors.

#include "compiler/ir/loop/checks.h"

#include "absl/strings/str_replace.h"

namespace limber::compiler {
namespace {

std::string MessageFor(const Expr& failing) {
  switch (failing->kind) {
    case ExprKind::kCheckedIndex:
      return "index {0} is out of range for " + EscapeMessage(failing->text) + ", of size {1}";
    case ExprKind::kSizeAdd:
      return "overflow in a size: {0} + {1} does not fit in 64 bits";
    case ExprKind::kSizeSubtract:
      return "overflow in a size: {0} - {1} does not fit in 64 bits";
    case ExprKind::kSizeMultiply:
      return "overflow in a size: {0} * {1} does not fit in 64 bits";
    default:
      return "integer division of {0} by zero";
  }
}

}  // namespace

std::string EscapeMessage(const std::string& text) {
  return absl::StrReplaceAll(text, {{"{", "{{"}, {"}", "}}"}});
}

int64_t CheckTable::Add(const std::string& message, const Location& location) {
  const auto [entry, is_new] = numbers_.try_emplace(
      std::tuple(message, location.line, location.column, location.node, location.operands.get()),
      std::ssize(entries_));
  if (is_new) entries_.push_back({message, location});
  return entry->second;
}

int64_t CheckTable::Add(const Expr& failing, const Location& location) {
  return Add(MessageFor(failing), location);
}

}  // namespace limber::compiler
