// Breakpoints: what an editor has asked to stop at. It may ask before there is a program.
#ifndef LIMBER_TOOLS_DEBUGGER_DAP_BREAKPOINTS_H_
#define LIMBER_TOOLS_DEBUGGER_DAP_BREAKPOINTS_H_

#include <map>
#include <string>
#include <vector>

#include "tools/debugger/dap/code.h"

namespace limber::debugger::dap {

class Breakpoints {
 public:
  // Serves setBreakpoints and its kin. Each replaces the earlier ones of its kind and file.
  json Set(const std::string& command, const json& arguments);
  // Sets those that were waiting, and describes each.
  std::vector<json> Attach(Debugger& debugger, const Code& code);
  json IdsOf(const Stop& stop) const;

 private:
  struct Wish {
    int id;
    json request;    // Of one breakpoint, with its source if it has a line.
    int number = 0;  // The debugger's, once it is set.
  };

  json Fulfil(Wish& wish);
  std::string PlaceOf(const json& request) const;

  Debugger* debugger_ = nullptr;
  const Code* code_ = nullptr;
  std::map<std::string, std::vector<Wish>> groups_;
  int last_id_ = 0;
};

}  // namespace limber::debugger::dap

#endif  // LIMBER_TOOLS_DEBUGGER_DAP_BREAKPOINTS_H_
