// Variables: the tree of values that an editor unfolds, by the references that it has been given.
#ifndef LIMBER_TOOLS_DEBUGGER_DAP_VARIABLES_H_
#define LIMBER_TOOLS_DEBUGGER_DAP_VARIABLES_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "limber/debugger.h"

namespace limber::debugger::dap {

using nlohmann::json;

// It is valid until the debugger next moves. The methods throw tools::Failure.
class Variables {
 public:
  explicit Variables(const Debugger& debugger) : debugger_(debugger) {}

  json Scopes(int frame);
  // With a count of 0, all from `start` on, up to a limit.
  json Children(int64_t reference, int64_t start, int64_t count);
  // `expression` gives the value.
  json Describe(const std::string& name, const std::string& expression, const Value& value);

 private:
  struct Parent {
    int64_t count;
    std::function<json(int64_t)> child;
  };

  int64_t Add(Parent parent);
  json Scope(const char* name, Parent parent);
  Parent Listed(std::vector<NamedValue> values);
  Parent OperandsAt(int frame);

  const Debugger& debugger_;
  std::deque<Parent> parents_;
};

}  // namespace limber::debugger::dap

#endif  // LIMBER_TOOLS_DEBUGGER_DAP_VARIABLES_H_
