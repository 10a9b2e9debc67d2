// Shows a script by its lines, and any other model by its nodes.
#include "tools/debugger/listing.h"

#include <algorithm>
#include <fstream>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "tools/common/failure.h"
#include "tools/debugger/output.h"

namespace limber::debugger {
namespace {

constexpr int kListed = 10;

std::string NodeText(const SourceLocation& node) {
  return node.operation.empty() ? node.source
                                : absl::StrFormat("%s (%s)", node.source, node.operation);
}

std::vector<SourceLocation> NodesOf(const std::vector<ListedInstruction>& code) {
  std::vector<SourceLocation> nodes;
  for (const auto& [text, location, line] : code) {
    if (!location.source.empty() && (nodes.empty() || nodes.back().source != location.source))
      nodes.push_back(location);
  }
  return nodes;
}

}  // namespace

const std::vector<std::string>& Listing::Lines(const std::string& source) {
  if (lines_) return *lines_;
  lines_.emplace();
  std::error_code ignored;
  const std::filesystem::path path = subject_.FileOf(source);
  if (!std::filesystem::is_regular_file(path, ignored)) return *lines_;
  if (subject_.kept_script.empty() &&
      std::filesystem::last_write_time(path, ignored) >
          std::filesystem::last_write_time(subject_.model, ignored)) {
    Print(path.string() + " is newer than the module, so its lines may not match.\n",
          Style::kError);
  }
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    lines_->emplace_back(
        absl::StripTrailingAsciiWhitespace(absl::StripPrefix(line, "\xEF\xBB\xBF")));
  }
  return *lines_;
}

void Listing::ShowLine(const SourceLocation& location) {
  if (location.source.empty()) return;
  if (location.line <= 0) {
    Print("node  ", Style::kFaint);
    Print(NodeText(location) + "\n");
    return;
  }
  const std::vector<std::string>& lines = Lines(location.source);
  Print(absl::StrFormat("%-4d  ", location.line), Style::kFaint);
  Print((location.line <= std::ssize(lines) ? lines[location.line - 1] : "in " + location.source) +
        "\n");
}

void Listing::ShowAround(const std::optional<SourceLocation>& centre, const SourceLocation& current,
                         const std::vector<ListedInstruction>& code) {
  if (centre) listed_ = *centre;
  const bool is_script = listed_.line > 0;
  const std::vector<SourceLocation> nodes =
      is_script ? std::vector<SourceLocation>() : NodesOf(code);
  const auto index_of = [&](const SourceLocation& location) -> int {
    return is_script
               ? location.line - 1
               : std::ranges::find(nodes, location.source, &SourceLocation::source) - nodes.begin();
  };
  const int count = is_script ? std::ssize(Lines(listed_.source)) : std::ssize(nodes);
  if (count == 0) tools::Fail("the source%s cannot be read", is_script ? " " + listed_.source : "");
  const int first =
      centre ? std::max(std::min(index_of(*centre) - kListed / 2, count - kListed), 0) : *next_;
  if (first >= count) tools::Fail("that was the end of the source");
  next_ = std::min(first + kListed, count);
  for (int i = first; i < *next_; ++i) {
    Print(i == index_of(current) ? "=> " : "   ", Style::kHeading);
    ShowLine(is_script ? SourceLocation{listed_.source, i + 1} : nodes[i]);
  }
}

}  // namespace limber::debugger
