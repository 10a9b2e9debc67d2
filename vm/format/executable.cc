// The text of an executable's checks and locations.
#include "vm/format/executable.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace limber::vm {

std::string FormatCheck(const Check& check, int64_t first, int64_t second) {
  return absl::StrReplaceAll(
      check.message,
      {{"{{", "{"}, {"}}", "}"}, {"{0}", absl::StrCat(first)}, {"{1}", absl::StrCat(second)}});
}

}  // namespace limber::vm

namespace limber {

std::string LineText(const SourceLocation& location) {
  if (location.line > 0) return absl::StrCat(location.source, ":", location.line);
  return location.source.empty() ? "" : "node " + location.source;
}

std::string ToString(const SourceLocation& location) {
  return location.line > 0 ? absl::StrCat(LineText(location), ":", location.column)
                           : LineText(location);
}

}  // namespace limber
