// One model's settings, from its optional JSON file. docs/serving.md describes each.
#ifndef LIMBER_TOOLS_SERVER_REPOSITORY_SETTINGS_H_
#define LIMBER_TOOLS_SERVER_REPOSITORY_SETTINGS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "limber/compile_options.h"
#include "tools/server/options.h"
#include "tools/server/protocol/model_config.pb.h"

namespace limber::server {

// By input.
using Shapes = std::map<std::string, std::vector<int64_t>>;

// An input that the server carries from each request of a sequence to the next. Both names may hold
// one `*`, which stands for the same text in each.
struct StateSetting {
  std::string input;
  std::string output;  // Empty for an object that the model changes in place.
  std::optional<std::vector<int64_t>> shape = std::nullopt;  // Of the zeros that it starts as,
  std::string create = {};                                   // or the function that makes it.
};

struct Settings {
  std::string function;
  std::string params;  // Relative to the settings' own file.
  std::string target;  // Empty for the compiler's default.
  std::string quantize;
  std::map<std::string, DimensionRange> dimensions;
  int64_t max_batch_size = 0;  // 0 if requests are never joined.
  double max_batch_delay_seconds = 0;
  int64_t max_queue = 0;
  int64_t max_running = 0;
  int64_t memory_limit_bytes = 0;
  double timeout_seconds = 0;
  std::vector<Shapes> warm_up;
  bool assumes_independent_rows = false;

  bool has_sequences = false;
  std::vector<StateSetting> states;
  int64_t max_sequences = 1024;
  double max_sequence_idle_seconds = 60;
};

// The file at `path`, if that is not empty, overrides `config`, which overrides `options`. It
// throws a Refusal.
Settings ReadSettings(const std::string& path, const inference::Config& config,
                      const Options& options);

}  // namespace limber::server

#endif  // LIMBER_TOOLS_SERVER_REPOSITORY_SETTINGS_H_
