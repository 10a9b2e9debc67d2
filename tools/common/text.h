// Quantities and names, as people read them.
#ifndef LIMBER_TOOLS_COMMON_TEXT_H_
#define LIMBER_TOOLS_COMMON_TEXT_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "limber/source_location.h"

namespace limber::tools {

// "12.5 us".
std::string TimeText(double nanoseconds);
// "1.5 MiB".
std::string BytesText(int64_t bytes);

// `text` with control characters but newline and tab spelt out, so that a name from a model cannot
// command the terminal.
std::string Printable(std::string_view text);

// The layer that a place belongs to: for the node "/encoder/layer.3/output/Add", all before its
// last slash, and otherwise the node or the line itself.
std::string LayerOf(const SourceLocation& location);

using Rows = std::vector<std::vector<std::string>>;

// Lines of padded cells. `alignments` has an 'l' or an 'r' for each column.
std::string TableText(const Rows& rows, std::string_view alignments);

}  // namespace limber::tools

#endif  // LIMBER_TOOLS_COMMON_TEXT_H_
