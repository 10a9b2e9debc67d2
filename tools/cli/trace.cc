// Each instruction is a slice inside its function's, and live memory is a counter.
#include "tools/cli/trace.h"

#include <cerrno>
#include <cmath>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>

#include "tools/common/failure.h"

namespace limber::tools::cli {
namespace {

using nlohmann::json;

// Times are in microseconds. Whole nanoseconds keep one slice's end from passing the next's start.
json Event(const char* phase, const std::string& name, double nanoseconds) {
  return {
      {"ph", phase}, {"name", name}, {"ts", std::round(nanoseconds) / 1e3}, {"pid", 1}, {"tid", 1}};
}

json Details(const Profile::Site& site) {
  json details = {{"instruction", site.instruction}, {"source", ToString(site.location)}};
  if (!site.shapes.empty() && site.calls == 1) details["shapes"] = site.shapes;
  return details;
}

}  // namespace

void WriteTrace(const std::string& path, const Profile& profile) {
  json events = json::array();
  int depth = 0;
  int64_t live_bytes = -1;
  double end = 0;
  for (const Profile::Event& event : profile.events) {
    const Profile::Site& site = profile.sites[event.site];
    const bool is_entry = site.instruction == 0;
    for (; depth > event.depth - (is_entry ? 1 : 0); --depth)
      events.push_back(Event("E", "", event.start));
    for (; depth < event.depth; ++depth) events.push_back(Event("B", site.function, event.start));
    json slice = Event("B", site.name, event.start);
    slice["cat"] = site.is_overhead ? "vm" : "work";
    slice["args"] = Details(site);
    events.push_back(std::move(slice));
    end = event.start + event.time;
    events.push_back(Event("E", "", end));
    if (std::exchange(live_bytes, event.live_bytes) == event.live_bytes) continue;
    events.push_back(Event("C", "memory", end));
    events.back()["args"] = {{"bytes", live_bytes}};
  }
  for (; depth > 0; --depth) events.push_back(Event("E", "", end));

  const json trace = {{"displayTimeUnit", "ns"}, {"traceEvents", std::move(events)}};
  if (!(std::ofstream(path) << trace.dump(-1, ' ', false, json::error_handler_t::replace)
                            << std::endl)) {
    Fail("%s: cannot write: %s", path, std::strerror(errno));
  }
}

}  // namespace limber::tools::cli
