// The random number for a token comes from the seed and the token's position alone.

#include "vm/generate/sampler.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "vm/base/errors.h"

namespace limber::vm {
namespace {

constexpr float kNever = -std::numeric_limits<float>::infinity();
constexpr float kLeastLogit = std::numeric_limits<float>::lowest();
constexpr float kGreatestLogit = std::numeric_limits<float>::max();
constexpr int kMostLogprobs = 20;
// Tokens that are less likely than the best by this factor's logarithm are never drawn.
constexpr double kNegligible = -30;

struct Candidate {
  float value;
  Token token;

  // The likelier comes first, and among equals the lower token.
  bool operator<(const Candidate& other) const {
    return value != other.value ? value > other.value : token < other.token;
  }
};

// From 0 to below 1, by SplitMix64.
double Uniform(uint64_t seed, uint64_t position) {
  const auto mix = [](uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  };
  return std::ldexp(static_cast<double>(mix(mix(seed) + (position + 1) * 0x9e3779b97f4a7c15) >> 11),
                    -53);
}

// It skips NaN.
Token Likeliest(std::span<const float> logits) {
  Token best = 0;
  float greatest = kNever;
  for (Token token = 0; token < std::ssize(logits); ++token) {
    if (logits[token] > greatest) [[unlikely]]
      greatest = logits[best = token];
  }
  return best;
}

std::vector<Candidate> AtLeast(std::span<const float> logits, float least) {
  std::vector<Candidate> found;
  for (Token token = 0; token < std::ssize(logits); ++token) {
    if (logits[token] >= least) found.push_back({logits[token], token});
  }
  return found;
}

void KeepLikeliest(std::vector<Candidate>& candidates, int64_t count) {
  if (count >= std::ssize(candidates)) return;
  std::partial_sort(candidates.begin(), candidates.begin() + count, candidates.end());
  candidates.resize(count);
}

double Total(std::span<const Candidate> candidates) {
  double total = 0;
  for (const Candidate& candidate : candidates) total += candidate.value;
  return total;
}

// The fewest candidates, from the front, whose weights add up to more than `weight`.
size_t CountUpTo(std::span<const Candidate> candidates, double weight) {
  size_t count = 1;
  while (count < candidates.size() && (weight -= candidates[count - 1].value) >= 0) ++count;
  return count;
}

void KeepNucleus(std::vector<Candidate>& candidates, double share) {
  const double total = Total(candidates);
  // Those below this could not together fill the rest, so they need no sorting.
  const double least = std::min(total * (1 - share) / static_cast<double>(candidates.size()), 1.0);
  std::erase_if(candidates, [&](const Candidate& candidate) { return candidate.value < least; });
  std::sort(candidates.begin(), candidates.end());
  candidates.resize(CountUpTo(candidates, std::nextafter(total * share, 0.0)));
}

float LogTotal(std::span<const float> logits) {
  const float greatest = logits[Likeliest(logits)];
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - greatest);
  return static_cast<float>(greatest + std::log(total));
}

}  // namespace

absl::Status CheckSampling(const Sampling& sampling, int64_t vocabulary_size) {
  struct Range {
    const char* name;
    double value;
    double lowest;
    double highest;
  };
  constexpr double kLarge = 1e6;
  for (const auto& [name, value, lowest, highest] : std::initializer_list<Range>{
           {"temperature", sampling.temperature, 0, kLarge},
           {"top_k", static_cast<double>(sampling.top_k), 0, INT32_MAX},
           {"top_p", sampling.top_p, 0, 1},
           {"min_p", sampling.min_p, 0, 1},
           {"repetition_penalty", sampling.repetition_penalty, 1 / kLarge, kLarge},
           {"presence_penalty", sampling.presence_penalty, -kLarge, kLarge},
           {"frequency_penalty", sampling.frequency_penalty, -kLarge, kLarge},
           {"logprobs", static_cast<double>(sampling.logprobs.value_or(0)), 0, kMostLogprobs}}) {
    if (!(value >= lowest && value <= highest))
      return Invalid("%s is %g, but must be from %g to %g", name, value, lowest, highest);
  }
  for (const auto& [token, bias] : sampling.logit_bias) {
    if (token < 0 || token >= vocabulary_size || std::isnan(bias))
      return Invalid("logit_bias needs tokens below %d and numbers, but has %d: %g",
                     vocabulary_size, token, bias);
  }
  return absl::OkStatus();
}

Sampler::Sampler(Sampling options, std::span<const Token> prompt) : options_(std::move(options)) {
  if (options_.repetition_penalty == 1) return;
  for (const Token token : prompt) counts_.try_emplace(token);
}

void Sampler::Adjust(std::span<float> logits) const {
  for (const auto& [token, bias] : options_.logit_bias) logits[token] += bias;
  for (const auto& [token, count] : counts_) {
    const double logit = logits[token];
    const double repeated =
        logit > 0 ? logit / options_.repetition_penalty : logit * options_.repetition_penalty;
    const double penalty = count == 0 ? 0
                                      : options_.presence_penalty +
                                            options_.frequency_penalty * static_cast<double>(count);
    logits[token] = static_cast<float>(repeated - penalty);
  }
  if (!is_masked()) return;
  // A token that the mask allows beats one that it does not, whatever its logit.
  for (size_t token = 0; token < logits.size(); ++token) {
    const bool is_allowed = (mask_[token / 32] >> (token % 32) & 1) != 0;
    logits[token] = is_allowed ? std::max(kLeastLogit, logits[token]) : kNever;
  }
}

Token Sampler::Draw(std::span<const float> logits, Token likeliest) const {
  const double greatest = logits[likeliest];
  if (options_.temperature == 0 || !(std::abs(greatest) < kGreatestLogit)) return likeliest;
  const auto least = static_cast<float>(greatest + kNegligible * options_.temperature);
  std::vector<Candidate> candidates = AtLeast(logits, least);
  if (options_.top_k > 0) KeepLikeliest(candidates, options_.top_k);
  for (Candidate& candidate : candidates)
    candidate.value =
        std::exp(static_cast<float>((candidate.value - greatest) / options_.temperature));
  if (options_.top_p < 1) KeepNucleus(candidates, options_.top_p);
  std::erase_if(candidates,
                [&](const Candidate& candidate) { return candidate.value < options_.min_p; });
  return candidates[CountUpTo(candidates, Uniform(options_.seed, chosen_) * Total(candidates)) - 1]
      .token;
}

void Sampler::Choose(std::span<float> logits, Generated& result) {
  const std::vector<float> given =
      options_.logprobs ? std::vector(logits.begin(), logits.end()) : std::vector<float>();
  Adjust(logits);
  const Token token = result.chosen.token = Draw(logits, Likeliest(logits));
  ++chosen_;
  if (options_.repetition_penalty != 1 || options_.presence_penalty != 0 ||
      options_.frequency_penalty != 0)
    ++counts_[token];
  if (!options_.logprobs) return;
  const float log_total = LogTotal(given);
  result.chosen.logprob = given[token] - log_total;
  std::vector<Candidate> likeliest = AtLeast(given, kNever);
  KeepLikeliest(likeliest, *options_.logprobs);
  std::sort(likeliest.begin(), likeliest.end());
  for (const Candidate& candidate : likeliest)
    result.likeliest.push_back({candidate.token, candidate.value - log_total});
}

}  // namespace limber::vm
