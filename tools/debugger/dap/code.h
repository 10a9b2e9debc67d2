// Code: a module's source and bytecode, as an editor knows them: by lines and by addresses.
#ifndef LIMBER_TOOLS_DEBUGGER_DAP_CODE_H_
#define LIMBER_TOOLS_DEBUGGER_DAP_CODE_H_

#include <cstdint>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "tools/debugger/subject.h"

namespace limber::debugger::dap {

using nlohmann::json;

// The methods throw tools::Failure.
class Code {
 public:
  // `first_line` is the number that the editor gives a file's first line.
  Code(const Subject& subject, int first_line);

  // The protocol's description of each source.
  json Sources() const;
  // Of a model that is no script: what the editor shows in its place.
  const std::string& text() const { return text_; }

  // Adds "source" and "line" to `message`, if the location has them.
  void Place(const SourceLocation& location, int script_line, json& message) const;
  // These two give the debugger's name for a place.
  std::string PlaceOfLine(const json& source, int line) const;
  std::string PlaceOfAddress(const std::string& address, int64_t offset) const;

  std::string AddressOf(const FrameInfo& frame) const;
  json Disassemble(const std::string& address, int64_t offset, int64_t count) const;

 private:
  struct Instruction {
    std::string function;
    int index;
    ListedInstruction listed;
  };

  void WriteListing(const Subject& subject);

  const int line_shift_;
  std::vector<Instruction> instructions_;  // Of all functions, end to end.
  std::map<std::string, int64_t> starts_;
  std::map<std::string, json> files_;  // By what locations call them.
  json listing_;                       // Stands in for a model that has no files.
  std::string text_;
  std::map<int, std::string> nodes_;  // By their first lines in `text_`.
  std::map<std::string, int> lines_;
};

}  // namespace limber::debugger::dap

#endif  // LIMBER_TOOLS_DEBUGGER_DAP_CODE_H_
