// A line on the terminal that shows how far a long compilation has come.
#ifndef LIMBER_TOOLS_CLI_PROGRESS_H_
#define LIMBER_TOOLS_CLI_PROGRESS_H_

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <filesystem>
#include <string>
#include <string_view>

#include "absl/strings/str_format.h"

namespace limber::tools::cli {

// It shows nothing for a small file that compiles quickly, and is wiped at the end.
class ProgressLine {
 public:
  explicit ProgressLine(const std::string& path) {
    std::error_code missing;
    const uintmax_t bytes = std::filesystem::file_size(path, missing);
    if (missing || bytes < kLargeFile) first_shown_ += kPatience;
  }
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (is_shown_) absl::FPrintF(stderr, "\r%*s\r", kWidth, "");
  }

  void Show(std::string_view step, double share) {
    if (isatty(STDERR_FILENO) == 0 || Clock::now() < first_shown_) return;
    is_shown_ = true;
    const std::string bar(static_cast<size_t>(share * kBarWidth), '#');
    const std::string line =
        absl::StrFormat("Compiling [%-*s] %s", kBarWidth, bar, std::string(step));
    absl::FPrintF(stderr, "\r%-*s", kWidth, line);
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr uintmax_t kLargeFile = 10 << 20;
  static constexpr std::chrono::milliseconds kPatience{500};
  static constexpr int kBarWidth = 20;
  static constexpr int kWidth = 52;

  Clock::time_point first_shown_ = Clock::now();
  bool is_shown_ = false;
};

}  // namespace limber::tools::cli

#endif  // LIMBER_TOOLS_CLI_PROGRESS_H_
