// The text of an executable's checks and locations.
#include "vm/format/executable.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "vm/base/memory.h"

namespace limber::vm {

TensorLayout::TensorLayout(const Executable& executable) {
  Add(executable);
  for (const Executable& alternative : executable.alternatives) Add(alternative);
}

void TensorLayout::Add(const Executable& executable) {
  for (const Value& constant : executable.constants) {
    if (!constant.is_tensor()) continue;
    const int64_t size = constant.byte_size();
    if (!offsets_.try_emplace({constant.data(), size}, bytes_).second) continue;
    contents_.emplace_back(static_cast<const char*>(constant.data()), size);
    bytes_ += RoundUp(size, kAlignment);
  }
}

int64_t TensorLayout::OffsetOf(const Value& tensor) const {
  return offsets_.at({tensor.data(), tensor.byte_size()});
}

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
  return location.column > 0 ? absl::StrCat(LineText(location), ":", location.column)
                             : LineText(location);
}

}  // namespace limber
