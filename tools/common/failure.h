// How the tools report a fault: one exception, caught where a command starts.
#ifndef LIMBER_TOOLS_COMMON_FAILURE_H_
#define LIMBER_TOOLS_COMMON_FAILURE_H_

#include <stdexcept>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"

namespace limber::tools {

class Failure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <typename... Args>
[[noreturn]] void Fail(const absl::FormatSpec<Args...>& format, const Args&... args) {
  throw Failure(absl::StrFormat(format, args...));
}

inline void OrFail(const absl::Status& status) {
  if (!status.ok()) Fail("%s", status.message());
}

template <typename T>
T OrFail(absl::StatusOr<T> result) {
  OrFail(result.status());
  return *std::move(result);
}

// Runs `action`, and puts "`subject`: " before any failure's message.
template <typename Action>
auto About(const std::string& subject, Action action) {
  try {
    return action();
  } catch (const Failure& failure) {
    Fail("%s: %s", subject, failure.what());
  }
}

}  // namespace limber::tools

#endif  // LIMBER_TOOLS_COMMON_FAILURE_H_
