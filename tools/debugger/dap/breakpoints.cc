// A function breakpoint takes any of the shell's places, and the exception filters are `catch nan`
// and `catch inf`.
#include "tools/debugger/dap/breakpoints.h"

#include <algorithm>
#include <utility>

#include "tools/common/failure.h"

namespace limber::debugger::dap {

using tools::OrFail;

std::string Breakpoints::PlaceOf(const json& request) const {
  if (request.contains("line")) return code_->PlaceOfLine(request.at("source"), request.at("line"));
  if (request.contains("name")) return request.at("name");
  return code_->PlaceOfAddress(request.at("instructionReference"), request.value("offset", 0));
}

json Breakpoints::Fulfil(Wish& wish) {
  json described = {{"id", wish.id}, {"verified", false}};
  const json& request = wish.request;
  try {
    if (debugger_ == nullptr) tools::Fail("the model has not been opened yet");
    if (request.is_string()) {
      wish.number = (request == "nan" ? debugger_->CatchNan() : debugger_->CatchInfinity()).number;
    } else {
      const std::string place = PlaceOf(request);
      wish.number = OrFail(debugger_->Break(place, request.value("condition", ""))).number;
      code_->Place(OrFail(debugger_->Locate(place)), 0, described);
    }
    described["verified"] = true;
  } catch (const std::exception& error) {
    described["message"] = error.what();
  }
  return described;
}

json Breakpoints::Set(const std::string& command, const json& arguments) {
  const json source = arguments.value("source", json::object());
  std::vector<Wish>& group =
      groups_[command + (source.value("sourceReference", 0) > 0 ? "" : source.value("path", ""))];
  for (const Wish& wish : std::exchange(group, {})) {
    if (wish.number > 0) OrFail(debugger_->Delete(wish.number));
  }
  json described = json::array();
  for (json request : arguments.value("breakpoints", arguments.value("filters", json::array()))) {
    if (request.is_string() && request != "nan" && request != "inf") continue;
    if (request.is_object()) request["source"] = source;
    described.push_back(Fulfil(group.emplace_back(Wish{++last_id_, request})));
  }
  return {{"breakpoints", described}};
}

std::vector<json> Breakpoints::Attach(Debugger& debugger, const Code& code) {
  debugger_ = &debugger;
  code_ = &code;
  std::vector<json> described;
  for (auto& [key, group] : groups_) {
    for (Wish& wish : group) described.push_back(Fulfil(wish));
  }
  return described;
}

json Breakpoints::IdsOf(const Stop& stop) const {
  json ids = json::array();
  for (const auto& [key, group] : groups_) {
    for (const Wish& wish : group) {
      const auto is_hit = [&](const Stop::Hit& hit) {
        return hit.breakpoint.number == wish.number;
      };
      if (std::ranges::any_of(stop.hits, is_hit)) ids.push_back(wish.id);
    }
  }
  return ids;
}

}  // namespace limber::debugger::dap
