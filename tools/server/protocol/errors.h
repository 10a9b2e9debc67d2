// How the server's parts refuse: with one exception, which becomes a status where work is handed
// over.
#ifndef LIMBER_TOOLS_SERVER_PROTOCOL_ERRORS_H_
#define LIMBER_TOOLS_SERVER_PROTOCOL_ERRORS_H_

#include <exception>
#include <new>
#include <string>
#include <type_traits>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"

namespace limber::server {

struct Refusal {
  absl::Status status;
};

template <typename... Args>
[[noreturn]] void RefuseWith(absl::StatusCode code, const absl::FormatSpec<Args...>& format,
                             const Args&... args) {
  throw Refusal{absl::Status(code, absl::StrFormat(format, args...))};
}

template <typename... Args>
[[noreturn]] void Refuse(const absl::FormatSpec<Args...>& format, const Args&... args) {
  RefuseWith(absl::StatusCode::kInvalidArgument, format, args...);
}

template <typename T>
T OrRefuse(absl::StatusOr<T> result) {
  if (!result.ok()) throw Refusal{result.status()};
  return *std::move(result);
}

template <typename Work, typename Result = std::invoke_result_t<Work>>
auto Attempt(Work work)
    -> std::conditional_t<std::is_void_v<Result>, absl::Status, absl::StatusOr<Result>> {
  try {
    if constexpr (std::is_void_v<Result>) {
      work();
      return absl::OkStatus();
    } else {
      return work();
    }
  } catch (const Refusal& refusal) {
    return refusal.status;
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("out of memory");
  } catch (const std::exception& error) {
    return absl::InvalidArgumentError(error.what());
  }
}

// Does `work`, and puts `place` before the message of any refusal.
template <typename Work>
auto Within(const std::string& place, Work work) {
  auto result = Attempt(work);
  if constexpr (std::is_void_v<std::invoke_result_t<Work>>) {
    if (!result.ok()) Refuse("%s: %s", place, result.message());
  } else {
    if (!result.ok()) Refuse("%s: %s", place, result.status().message());
    return *std::move(result);
  }
}

}  // namespace limber::server

#endif  // LIMBER_TOOLS_SERVER_PROTOCOL_ERRORS_H_
