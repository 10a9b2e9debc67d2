// Listing: shows the source. A module holds only its places, so a script is read from its file.
#ifndef LIMBER_TOOLS_DEBUGGER_LISTING_H_
#define LIMBER_TOOLS_DEBUGGER_LISTING_H_

#include <optional>
#include <string>
#include <vector>

#include "tools/debugger/subject.h"

namespace limber::debugger {

class Listing {
 public:
  explicit Listing(const Subject& subject) : subject_(subject) {}

  // One line of a script, or one ONNX node. Nothing if the place is unknown.
  void ShowLine(const SourceLocation& location);
  // The lines or nodes around `centre`, or with none, those after the last that were listed. The
  // line of `current` is marked. `code` is the function that the nodes come from.
  void ShowAround(const std::optional<SourceLocation>& centre, const SourceLocation& current,
                  const std::vector<ListedInstruction>& code);

  bool can_go_on() const { return next_.has_value(); }
  void Forget() { next_.reset(); }

 private:
  // Empty if the file cannot be read. A module has one source.
  const std::vector<std::string>& Lines(const std::string& source);

  const Subject& subject_;
  std::optional<std::vector<std::string>> lines_;
  std::optional<int> next_;  // An index among the lines or nodes.
  SourceLocation listed_;
};

}  // namespace limber::debugger

#endif  // LIMBER_TOOLS_DEBUGGER_LISTING_H_
