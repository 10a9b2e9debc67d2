// Writes text, with ANSI colours where they are wanted.
#include "tools/debugger/output.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "absl/strings/str_format.h"
#include "tools/common/text.h"

namespace limber::debugger {
namespace {

void Write(std::FILE* stream, std::string_view text, Style style) {
  constexpr const char* kCodes[] = {"", "1", "32", "2", "31"};
  const std::string printable = tools::Printable(text);
  if (style == Style::kPlain || isatty(fileno(stream)) == 0 || std::getenv("NO_COLOR") != nullptr) {
    absl::FPrintF(stream, "%s", printable);
  } else {
    absl::FPrintF(stream, "\033[%sm%s\033[0m", kCodes[static_cast<int>(style)], printable);
  }
}

}  // namespace

void Print(std::string_view text, Style style) { Write(stdout, text, style); }

void PrintError(std::string_view text) {
  std::fflush(stdout);
  Write(stderr, "error: ", Style::kError);
  Write(stderr, std::string(text) + "\n", Style::kPlain);
}

}  // namespace limber::debugger
