// Finds an error's line in the source, and points at its column.

#include "compiler/diagnostic.h"

namespace limber::compiler {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
// A generated script can have a line of megabytes, so only this many characters are shown on each
// side of the caret.
constexpr int kContext = 120;

std::string_view LineOf(std::string_view text, int number) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  for (int line = 1; line < number; ++line) {
    const size_t end = text.find_first_of("\r\n");
    if (end == std::string_view::npos) return {};
    text.remove_prefix(end + (text.substr(end).starts_with("\r\n") ? 2 : 1));
  }
  return text.substr(0, text.find_first_of("\r\n"));
}

std::string Excerpt(std::string_view line, int column) {
  std::string shown;
  std::string margin;
  int character = 0;
  for (const char byte : line) {
    const bool starts_character = (byte & 0xC0) != 0x80;
    character += starts_character;
    if (character < column - kContext) continue;
    if (character > column + kContext) break;
    const bool is_control = byte != '\t' && static_cast<unsigned char>(byte) < ' ';
    shown += is_control ? '?' : byte;
    if (starts_character && character < column) margin += byte == '\t' ? '\t' : ' ';
  }
  return absl::StrCat(shown, "\n", margin, "^");
}

}  // namespace

std::string Diagnose(const CompileError& error, const std::string& file, std::string_view text) {
  const Location& location = error.location();
  if (!location.file.empty())
    return absl::StrCat(location.file, ":", location.line, ": ", error.what());
  if (location.line > 0) {
    return absl::StrCat(file, ":", location.line, ":", location.column, ": ", error.what(), "\n",
                        Excerpt(LineOf(text, location.line), location.column));
  }
  if (location.node.empty()) return absl::StrCat(file, ": ", error.what());
  return absl::StrCat(file, ": node ", location.node, ": ", error.what());
}

}  // namespace limber::compiler
