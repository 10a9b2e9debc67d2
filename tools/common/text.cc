// Formats quantities and tables.
#include "tools/common/text.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"

namespace limber::tools {

std::string TimeText(double nanoseconds) {
  for (const char* unit : {"ns", "us", "ms"}) {
    if (nanoseconds < 1000) return absl::StrFormat("%.4g %s", nanoseconds, unit);
    nanoseconds /= 1000;
  }
  return absl::StrFormat("%.4g s", nanoseconds);
}

std::string BytesText(int64_t bytes) {
  auto amount = static_cast<double>(bytes);
  for (const char* unit : {"bytes", "KiB", "MiB"}) {
    if (amount < 1024) return absl::StrFormat("%.4g %s", amount, unit);
    amount /= 1024;
  }
  return absl::StrFormat("%.4g GiB", amount);
}

std::string Printable(std::string_view text) {
  std::string printable;
  for (const char letter : text) {
    const bool is_control = absl::ascii_iscntrl(letter) && letter != '\n' && letter != '\t';
    printable += is_control ? absl::StrFormat("\\x%02x", letter) : std::string(1, letter);
  }
  return printable;
}

std::string LayerOf(const SourceLocation& location) {
  if (!location.layer.empty()) return location.layer;
  if (location.line > 0) return LineText(location);
  const size_t slash = location.source.rfind('/');
  return slash == 0 ? location.source : location.source.substr(0, slash);
}

std::string TableText(const Rows& rows, std::string_view alignments) {
  std::vector<int> widths(alignments.size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max<int>(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      absl::StrAppendFormat(&line, "%*s  ", alignments[i] == 'l' ? -widths[i] : widths[i], row[i]);
    }
    absl::StripTrailingAsciiWhitespace(&line);
    text += line + "\n";
  }
  return text;
}

}  // namespace limber::tools
