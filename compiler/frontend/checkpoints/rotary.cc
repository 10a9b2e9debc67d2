// Each kind of scaling slows some of the frequencies down, for a longer context.

#include "compiler/frontend/checkpoints/rotary.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>

namespace limber::compiler::checkpoints {
namespace {

constexpr Name kOriginalContext = {"original_max_position_embeddings",
                                   "rope.scaling.original_context_length"};
constexpr Name kContext = {"max_position_embeddings", "context_length"};
constexpr Name kMagnitude = {"attention_factor", "rope.scaling.attn_factor"};
// GGUF stores these divisors in place of their formulas.
constexpr char kShortDivisors[] = "rope_factors_short.weight";
constexpr char kLlamaDivisors[] = "rope_freqs.weight";

std::string ScalingKind(const Config& section, const Weights& weights) {
  if (weights.Has(kShortDivisors)) return "longrope";
  const std::string kind = section.FindText({"rope_type", "rope.scaling.type"})
                               .value_or(section.FindText({"type"}).value_or("default"));
  return kind == "su" ? "longrope" : kind;
}

void DivideFrequencies(Rotary& rotary, const std::vector<double>& divisors) {
  if (divisors.size() != rotary.frequencies.size())
    Fail("the rotary scaling has ", divisors.size(), " factors, but needs ",
         rotary.frequencies.size());
  for (size_t i = 0; i < divisors.size(); ++i) rotary.frequencies[i] /= divisors[i];
}

std::vector<double> StoredDivisors(const Weights& weights, const char* name) {
  weights.Shape(name, {-1});
  return weights.ReadNumbers(name);
}

// Divides each frequency by `factor`, to the extent that `share` gives, from 0 to 1.
void SlowDown(Rotary& rotary, double factor,
              absl::FunctionRef<double(double pair, double frequency)> share) {
  for (double pair = 0; double& frequency : rotary.frequencies)
    frequency =
        std::lerp(frequency, frequency / factor, std::clamp(share(pair++, frequency), 0.0, 1.0));
}

// By the turns that a pair makes within the original context.
void ScaleAsLlama3(Rotary& rotary, const Config& section, double factor) {
  const auto context = static_cast<double>(section.Size(kOriginalContext));
  const double low = section.FindNumber({"low_freq_factor"}).value_or(1);
  const double high = section.FindNumber({"high_freq_factor"}).value_or(4);
  SlowDown(rotary, factor, [&](double /*pair*/, double frequency) {
    return (high - context * frequency / (2 * std::numbers::pi)) / (high - low);
  });
}

// The same, with a ramp that is straight in the pair's number.
void ScaleAsYarn(Rotary& rotary, const Config& section, double factor, double base) {
  const auto context =
      static_cast<double>(section.Size(kOriginalContext, section.FindCount(kContext)));
  const auto pairs = static_cast<double>(rotary.frequencies.size());
  const auto pair_with = [&](double turns) {
    return pairs * std::log(context / (turns * 2 * std::numbers::pi)) / std::log(base);
  };
  const double low = std::max(
      std::floor(
          pair_with(section.FindNumber({"beta_fast", "rope.scaling.yarn_beta_fast"}).value_or(32))),
      0.0);
  const double high = std::min(
      std::ceil(
          pair_with(section.FindNumber({"beta_slow", "rope.scaling.yarn_beta_slow"}).value_or(1))),
      2 * pairs - 1);
  SlowDown(rotary, factor, [&](double pair, double /*frequency*/) {
    return (pair - low) / std::max(high - low, 1e-3);
  });
  rotary.magnitude = section.FindNumber({"attention_factor", "rope.scaling.yarn_attn_factor"})
                         .value_or(1 + 0.1 * std::log(std::max(factor, 1.0)));
}

// Only its factors for a short sequence. The others would change a sequence's past as it grew.
void ScaleAsLongRope(Rotary& rotary, const Config& section, const Weights& weights) {
  DivideFrequencies(rotary, section.is_gguf() ? StoredDivisors(weights, kShortDivisors)
                                              : section.Numbers({"short_factor"}));
  const auto original = static_cast<double>(section.Size(kOriginalContext));
  const double factor = section.FindNumber({"factor"})
                            .value_or(static_cast<double>(section.Size(kContext)) / original);
  rotary.magnitude =
      section.FindNumber(kMagnitude)
          .value_or(std::sqrt(1 + std::log(std::max(factor, 1.0)) / std::log(original)));
}

}  // namespace

Config RotarySection(const Config& config, std::string_view layer_kind) {
  return config.Section("rope_scaling").Section("rope_parameters").Section(layer_kind);
}

Rotary PlainRotary(double base, int64_t size) {
  Rotary rotary;
  for (int64_t i = 0; i + 1 < size; i += 2)
    rotary.frequencies.push_back(
        std::pow(base, -static_cast<double>(i) / static_cast<double>(size)));
  return rotary;
}

Rotary ReadRotary(const Config& section, const Weights& weights, int64_t head_size,
                  double default_base) {
  const double base = section.FindNumber({"rope_theta", "rope.freq_base"}).value_or(default_base);
  const double share =
      std::clamp(section.FindNumber({"partial_rotary_factor"}).value_or(1), 0.0, 1.0);
  const int64_t size = section.Size({"", "rope.dimension_count"},
                                    static_cast<int64_t>(static_cast<double>(head_size) * share));
  if (size > head_size || size % 2 != 0)
    Fail("cannot rotate ", size, " of a head's ", head_size, " elements");
  Rotary rotary = PlainRotary(base, size);
  if (weights.Has(kLlamaDivisors))
    DivideFrequencies(rotary, StoredDivisors(weights, kLlamaDivisors));
  const double factor = section.FindNumber({"factor", "rope.scaling.factor"}).value_or(1);
  if (const std::string kind = ScalingKind(section, weights); kind == "linear") {
    SlowDown(rotary, factor, [](double /*pair*/, double /*frequency*/) { return 1; });
  } else if (kind == "llama3") {
    ScaleAsLlama3(rotary, section, factor);
  } else if (kind == "yarn") {
    ScaleAsYarn(rotary, section, factor, base);
  } else if (kind == "longrope") {
    ScaleAsLongRope(rotary, section, weights);
  } else if (kind != "default" && kind != "none" &&
             kind != "dynamic") {  // That starts beyond the context.
    Fail("the rotary scaling \"", kind, "\" is not supported");
  }
  const auto is_finite = [](double value) { return std::isfinite(value); };
  if (!std::ranges::all_of(rotary.frequencies, is_finite) || !is_finite(rotary.magnitude))
    Fail("the rotary settings give no finite frequencies");
  return rotary;
}

int64_t ReadContext(const Config& config, const Weights& weights,
                    std::optional<int64_t> otherwise) {
  const Config section = RotarySection(config);
  return section.Size(ScalingKind(section, weights) == "longrope" ? kOriginalContext : kContext,
                      otherwise);
}

}  // namespace limber::compiler::checkpoints
