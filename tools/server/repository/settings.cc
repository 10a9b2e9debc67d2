// A key that is unknown is an error, since a limit that is misspelt would limit nothing.
#include "tools/server/repository/settings.h"

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "limber/signature.h"
#include "limber/suggestions.h"
#include "tools/server/options.h"
#include "tools/server/protocol/errors.h"
#include "tools/server/repository/folder.h"

namespace limber::server {
namespace {

using nlohmann::json;

int64_t Count(const json& value, int64_t lowest = 1) {
  if (!value.is_number_integer() || value.get<int64_t>() < lowest)
    Refuse("expected a whole number from %d up", lowest);
  return value;
}

double Seconds(const json& value) {
  if (!value.is_number() || value < 0) Refuse("expected a number of seconds");
  return value;
}

const json& Object(const json& value) {
  if (!value.is_object()) Refuse("expected an object");
  return value;
}

DimensionRange Range(const json& value) {
  if (value == "any") return {.is_untied = true};
  if (value.is_number()) return {Count(value, 0), Count(value, 0)};
  if (!value.is_array() || value.size() != 2)
    Refuse("expected a size, [lowest, highest] or \"any\"");
  return {Count(value[0], 0),
          value[1].is_null() ? std::nullopt : std::optional(Count(value[1], value[0]))};
}

void ReadDimensions(const json& value, Settings& settings) {
  for (const auto& entry : Object(value).items())
    settings.dimensions[entry.key()] = Range(entry.value());
}

void ReadWarmUp(const json& value, Settings& settings) {
  if (!value.is_array()) Refuse("expected a list of calls");
  for (const json& call : value) settings.warm_up.push_back(Object(call).get<Shapes>());
}

StateSetting ReadState(const std::string& input, const json& value) {
  if (value.is_string()) return {input, value};
  StateSetting state = {input};
  for (const auto& entry : Object(value).items()) {
    if (entry.key() == "output") {
      state.output = entry.value();
    } else if (entry.key() == "shape") {
      state.shape = entry.value().get<std::vector<int64_t>>();
    } else if (entry.key() == "create") {
      state.create = entry.value();
    } else {
      Refuse("a state has an output, a shape and a create, but no '%s'", entry.key());
    }
  }
  return state;
}

void ReadStates(const json& value, Settings& settings) {
  settings.has_sequences = true;
  settings.states.clear();
  for (const auto& entry : Object(value).items())
    settings.states.push_back(ReadState(entry.key(), entry.value()));
}

const std::map<std::string, void (*)(const json&, Settings&)> kReaders = {
    {"function", [](const json& value, Settings& s) { s.function = value; }},
    {"params", [](const json& value, Settings& s) { s.params = value; }},
    {"target", [](const json& value, Settings& s) { s.target = value; }},
    {"quantize", [](const json& value, Settings& s) { s.quantize = value; }},
    {"dimensions", ReadDimensions},
    {"max_batch_size", [](const json& value, Settings& s) { s.max_batch_size = Count(value, 0); }},
    {"max_batch_delay_seconds",
     [](const json& value, Settings& s) { s.max_batch_delay_seconds = Seconds(value); }},
    {"max_queue", [](const json& value, Settings& s) { s.max_queue = Count(value); }},
    {"max_running", [](const json& value, Settings& s) { s.max_running = Count(value); }},
    {"memory_limit_bytes",
     [](const json& value, Settings& s) { s.memory_limit_bytes = Count(value); }},
    {"timeout_seconds", [](const json& value, Settings& s) { s.timeout_seconds = Seconds(value); }},
    {"warm_up", ReadWarmUp},
    {"assume_independent_rows",
     [](const json& value, Settings& s) { s.assumes_independent_rows = value; }},
    {"state", ReadStates},
    {"max_sequences", [](const json& value, Settings& s) { s.max_sequences = Count(value); }},
    {"max_sequence_idle_seconds",
     [](const json& value, Settings& s) { s.max_sequence_idle_seconds = Seconds(value); }},
};

void ReadFile(const std::string& path, Settings& settings) {
  const auto limit_depth = [](int depth, json::parse_event_t, json&) {
    if (depth > kMaxJsonDepth) Refuse("it nests beyond the limit of %d", kMaxJsonDepth);
    return true;
  };
  const json root = json::parse(ReadText(path), limit_depth, true, /*ignore_comments=*/true);
  for (const auto& entry : Object(root).items()) {
    const auto reader = kReaders.find(entry.key());
    if (reader == kReaders.end()) {
      std::vector<std::string> keys;
      for (const auto& [key, read] : kReaders) keys.push_back(key);
      Refuse("there is no setting '%s'%s", entry.key(), Suggestion(entry.key(), keys));
    }
    Within(entry.key(), [&] { reader->second(entry.value(), settings); });
  }
}

void ReadBatching(const inference::Config& config, Settings& settings) {
  const inference::DynamicBatching& batching = config.dynamic_batching();
  settings.max_batch_size = config.max_batch_size();
  settings.max_batch_delay_seconds =
      static_cast<double>(batching.max_queue_delay_microseconds()) / 1e6;
  if (const uint32_t size = batching.default_queue_policy().max_queue_size())
    settings.max_queue = size;
}

void ReadSequences(const inference::Config& config, Settings& settings) {
  const inference::SequenceBatching& batching = config.sequence_batching();
  settings.has_sequences = true;
  if (const uint64_t microseconds = batching.max_sequence_idle_microseconds())
    settings.max_sequence_idle_seconds = static_cast<double>(microseconds) / 1e6;
  for (const inference::SequenceBatching::State& state : batching.state()) {
    const auto& dims = state.initial_state().empty() ? state.dims() : state.initial_state(0).dims();
    std::vector<int64_t> shape(config.max_batch_size() > 0 ? 1 : 0, -1);
    shape.insert(shape.end(), dims.begin(), dims.end());
    settings.states.push_back({state.input_name(), state.output_name(),
                               dims.empty() ? std::nullopt : std::optional(shape)});
  }
}

}  // namespace

Settings ReadSettings(const std::string& path, const inference::Config& config,
                      const Options& options) {
  Settings settings = {.timeout_seconds = options.timeout_seconds};
  if (config.has_dynamic_batching()) ReadBatching(config, settings);
  if (config.has_sequence_batching()) ReadSequences(config, settings);
  if (!path.empty()) Within(path, [&] { ReadFile(path, settings); });
  // A refusal would leave a gap in a sequence, so each has room for one request.
  if (settings.max_queue == 0)
    settings.max_queue =
        options.max_queue +
        (settings.has_sequences ? std::min<int64_t>(settings.max_sequences, INT32_MAX) : 0);
  settings.max_batch_size = std::min(settings.max_batch_size, Rows::kMost);
  if (settings.max_sequence_idle_seconds == 0)
    settings.max_sequence_idle_seconds = std::numeric_limits<double>::infinity();
  // The calls that run together divide the memory limit, so by default one has all of it.
  if (settings.max_running == 0 && settings.memory_limit_bytes > 0) settings.max_running = 1;
  settings.max_running = settings.max_running == 0
                             ? options.threads
                             : std::min<int64_t>(settings.max_running, options.threads);
  if (settings.timeout_seconds == 0)
    settings.timeout_seconds = std::numeric_limits<double>::infinity();
  return settings;
}

}  // namespace limber::server
