// Shorthand for making and passing on an absl::Status.
#ifndef LIMBER_VM_BASE_ERRORS_H_
#define LIMBER_VM_BASE_ERRORS_H_

#include "absl/status/status.h"
#include "absl/strings/str_format.h"

namespace limber {

template <typename... Args>
[[gnu::cold]] absl::Status Invalid(const absl::FormatSpec<Args...>& format, const Args&... args) {
  return absl::InvalidArgumentError(absl::StrFormat(format, args...));
}

template <typename... Args>
[[gnu::cold]] absl::Status Exhausted(const absl::FormatSpec<Args...>& format, const Args&... args) {
  return absl::ResourceExhaustedError(absl::StrFormat(format, args...));
}

// The same error with "`subject`: " before its message.
inline absl::Status About(const std::string& subject, const absl::Status& error) {
  return {error.code(), absl::StrFormat("%s: %s", subject, error.message())};
}

}  // namespace limber

#define LIMBER_RETURN_IF_ERROR(expression)                                                 \
  do {                                                                                     \
    if (absl::Status limber_error = (expression); !limber_error.ok()) return limber_error; \
  } while (false)

#define LIMBER_JOIN_TOKENS(a, b) a##b
#define LIMBER_JOIN(a, b) LIMBER_JOIN_TOKENS(a, b)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define LIMBER_ASSIGN_OR_RETURN(target, expression)                                         \
  auto LIMBER_JOIN(result_, __LINE__) = (expression);                                       \
  if (!LIMBER_JOIN(result_, __LINE__).ok()) return LIMBER_JOIN(result_, __LINE__).status(); \
  target = *std::move(LIMBER_JOIN(result_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)

#endif  // LIMBER_VM_BASE_ERRORS_H_
