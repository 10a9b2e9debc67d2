// Engine: generates tokens with a language model, for many requests at once.
#ifndef LIMBER_ENGINE_H_
#define LIMBER_ENGINE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "limber/module.h"
#include "limber/virtual_machine.h"

namespace limber {

namespace vm {
class Scheduler;
}  // namespace vm

using Token = int32_t;
using RequestId = int64_t;

// How a token is chosen. The bias, the penalties and the mask apply first, then the temperature,
// and then top_k, top_p and min_p.
struct Sampling {
  double temperature = 1;  // At 0, the likeliest token is chosen.
  int64_t top_k = 0;       // 0 keeps every token.
  double top_p = 1;
  double min_p = 0;
  double repetition_penalty = 1;  // For the tokens of the prompt and the output.
  double presence_penalty = 0;    // These two are for the tokens of the output.
  double frequency_penalty = 0;
  std::vector<std::pair<Token, float>> logit_bias;
  uint64_t seed = 0;
  // If set, each token comes with its log-probability, and with this many of the likeliest tokens.
  // These are the model's own, before any of the above.
  std::optional<int> logprobs = std::nullopt;
};

struct Request {
  std::vector<Token> prompt;
  int64_t max_tokens = INT64_MAX;  // A request also ends when it fills the context.
  std::vector<Token> stop_tokens;  // One of these is the last token of the output.
  Sampling sampling;
};

struct ScoredToken {
  Token token;
  float logprob = 0;
};

enum class Ending : uint8_t { kNone, kStop, kLength };

// One new token of one request.
struct Generated {
  RequestId request;
  ScoredToken chosen;
  std::vector<ScoredToken> likeliest;
  Ending ending = Ending::kNone;  // Unless it is kNone, the request is over.
  int64_t cached_tokens = 0;      // Of the prompt, which the request did not have to compute.
};

struct EngineOptions {
  MachineOptions machine;
  // The most tokens in the KV cache, which takes memory only as it fills. By default it holds one
  // whole context, and at least 8,192 tokens, within a quarter of the machine's memory.
  int64_t cache_tokens = 0;
  // The most tokens in one step. Longer prompts are cut into chunks, between which others go on.
  int64_t step_tokens = 128;
  // The most tokens that a request may guess in one step, from earlier in its text.
  int64_t draft_tokens = 7;
  int64_t max_requests = 256;  // Running and waiting.
};

struct EngineStatistics {
  int64_t running = 0;
  int64_t waiting = 0;
  int64_t page_limit = 0;
  int64_t pages_in_use = 0;  // By running requests.
  int64_t pages_cached = 0;  // For later prompts, until the room is needed.
  // Since the engine was made:
  int64_t steps = 0;
  int64_t computed_tokens = 0;
  int64_t cached_tokens = 0;
  int64_t generated_tokens = 0;
  int64_t drafted_tokens = 0;
  int64_t accepted_tokens = 0;
  int64_t preemptions = 0;
};

// A request's tokens depend only on the module and the request: not on other requests, the options
// or what is cached. An engine is for one thread at a time.
class Engine {
 public:
  // `module` is compiled from a checkpoint, or has the same `create_cache` and `step` functions.
  static absl::StatusOr<Engine> Create(const Module& module, const EngineOptions& options = {});

  Engine(Engine&&) noexcept;
  Engine& operator=(Engine&&) noexcept;
  ~Engine();

  int64_t vocabulary_size() const;
  // The most tokens in a prompt and its output together.
  int64_t context() const;
  EngineStatistics statistics() const;
  bool has_work() const;

  // Fails with kResourceExhausted if the engine has `max_requests` already.
  absl::StatusOr<RequestId> Add(Request request);
  // Does nothing if the request is over.
  void Cancel(RequestId request);
  // Until it is called again, the request may choose token t only if bit t % 32 of word t / 32 is
  // set. The request then gains one token in a step at most.
  absl::Status SetMask(RequestId request, std::span<const uint32_t> mask);

  // Runs the model once, for as many requests as fit. After an error, no request has advanced.
  absl::StatusOr<std::vector<Generated>> Step(const CallOptions& options = {});

 private:
  explicit Engine(std::unique_ptr<vm::Scheduler> scheduler);

  std::unique_ptr<vm::Scheduler> scheduler_;
};

}  // namespace limber

#endif  // LIMBER_ENGINE_H_
