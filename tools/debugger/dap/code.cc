// An instruction's address is its number in the whole module. A model that was not compiled for
// debugging has no printed script, so it is shown as a list of its nodes.
#include "tools/debugger/dap/code.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "tools/common/failure.h"

namespace limber::debugger::dap {
namespace {

using tools::Fail;
using tools::OrFail;

// Editors also ask for what lies before the first instruction.
constexpr int64_t kFirstAddress = 0x1000'0000;
constexpr int64_t kMostDisassembled = 100'000;

std::string AddressText(int64_t number) {
  return absl::StrFormat("0x%08x", kFirstAddress + number);
}

int64_t NumberAt(const std::string& address, int64_t offset) {
  uint32_t number = 0;
  if (!absl::SimpleHexAtoi(address, &number)) Fail("'%s' is not an address", address);
  return number - kFirstAddress + std::clamp(offset, -kFirstAddress, kFirstAddress);
}

}  // namespace

Code::Code(const Subject& subject, int first_line) : line_shift_(first_line - 1) {
  for (const std::string& function : subject.debugger->FunctionNames()) {
    starts_.emplace(function, instructions_.size());
    for (int index = 0;
         const ListedInstruction& listed : OrFail(subject.debugger->Disassemble(function))) {
      instructions_.push_back({function, index++, listed});
      const std::string& file = listed.location.source;
      if (listed.location.line == 0 || files_.contains(file)) continue;
      const std::filesystem::path path =
          std::filesystem::absolute(subject.FileOf(file)).lexically_normal();
      files_[file] = {{"name", path.filename().string()}, {"path", path.string()}};
    }
  }
  if (files_.empty()) WriteListing(subject);
}

json Code::Sources() const {
  json sources = json::array();
  for (const auto& [file, source] : files_) sources.push_back(source);
  return sources.empty() ? json::array({listing_}) : sources;
}

void Code::WriteListing(const Subject& subject) {
  listing_ = {{"name", subject.model.filename().string() + ".py"}, {"sourceReference", 1}};
  text_ = subject.debugger->Script();
  const bool is_printed = !text_.empty();
  for (const Instruction& instruction : instructions_) {
    const auto& [text, location, script_line] = instruction.listed;
    if (location.source.empty() ||
        (is_printed ? script_line == 0 : lines_.contains(location.source)))
      continue;
    const int line = is_printed ? script_line : static_cast<int>(nodes_.size()) + 1;
    nodes_.emplace(line, location.source);
    lines_.emplace(location.source, line);
    if (!is_printed)
      absl::StrAppend(&text_, "node(\"", absl::Utf8SafeCEscape(location.source), "\")  # ",
                      absl::Utf8SafeCEscape(location.operation), "\n");
  }
}

void Code::Place(const SourceLocation& location, int script_line, json& message) const {
  int line = std::max(location.line, script_line);
  if (line == 0 && lines_.contains(location.source)) line = lines_.at(location.source);
  const auto file = files_.find(location.source);
  if (line == 0 || (file == files_.end() && !files_.empty())) return;
  message.update(
      {{"source", files_.empty() ? listing_ : file->second}, {"line", line + line_shift_}});
}

std::string Code::PlaceOfLine(const json& source, int line) const {
  line -= line_shift_;
  std::error_code ignored;
  const std::string path = source.value("path", "");
  for (const auto& [file, known] : files_) {
    if (std::filesystem::equivalent(path, known.at("path"), ignored))
      return absl::StrCat(file, ":", line);
  }
  // A file of Python may have only lines that call into others.
  if (!files_.empty() && !path.empty()) return absl::StrCat(path, ":", line);
  if (source.value("sourceReference", 0) <= 0) Fail("the module has no code from this file");
  if (nodes_.empty()) Fail("the module has no nodes");
  const auto after = nodes_.upper_bound(line);
  return "node " + (after == nodes_.begin() ? after : std::prev(after))->second;
}

std::string Code::PlaceOfAddress(const std::string& address, int64_t offset) const {
  const int64_t number = NumberAt(address, offset);
  if (number < 0 || number >= std::ssize(instructions_))
    Fail("there is no instruction at %s", AddressText(number));
  return absl::StrCat("*", instructions_[number].function, "+", instructions_[number].index);
}

std::string Code::AddressOf(const FrameInfo& frame) const {
  return AddressText(starts_.at(frame.function) + frame.instruction);
}

json Code::Disassemble(const std::string& address, int64_t offset, int64_t count) const {
  if (count > kMostDisassembled)
    Fail("at most %d instructions can be listed at a time", kMostDisassembled);
  json listing = json::array();
  for (int64_t number = NumberAt(address, offset); std::ssize(listing) < count; ++number) {
    json& item = listing.emplace_back(json{{"address", AddressText(number)}});
    if (number < 0 || number >= std::ssize(instructions_)) {
      item.update({{"instruction", ""}, {"presentationHint", "invalid"}});
      continue;
    }
    const auto& [function, index, listed] = instructions_[number];
    item["instruction"] = listed.text;
    if (index == 0) item["symbol"] = function;
    Place(listed.location, listed.script_line, item);
    if (item.contains("source")) item["location"] = item["source"];
    item.erase("source");
  }
  return listing;
}

}  // namespace limber::debugger::dap
