// Rotary position embedding: the speed at which each pair of a head's elements turns.

#ifndef LIMBER_COMPILER_FRONTEND_CHECKPOINTS_ROTARY_H_
#define LIMBER_COMPILER_FRONTEND_CHECKPOINTS_ROTARY_H_

#include <cstdint>
#include <vector>

#include "compiler/frontend/checkpoints/weights.h"

namespace limber::compiler::checkpoints {

struct Rotary {
  std::vector<double> frequencies;  // In radians for each position.
  double magnitude = 1;             // Multiplies the queries and the keys.
};

// The section of `config` that describes it, for layers of that kind.
Config RotarySection(const Config& config, std::string_view layer_kind = "full_attention");

Rotary PlainRotary(double base, int64_t size);
// With the base and the scaling that `section` gives.
Rotary ReadRotary(const Config& section, const Weights& weights, int64_t head_size,
                  double default_base);

// The longest sequence that the model takes.
int64_t ReadContext(const Config& config, const Weights& weights, std::optional<int64_t> otherwise);

}  // namespace limber::compiler::checkpoints

#endif  // LIMBER_COMPILER_FRONTEND_CHECKPOINTS_ROTARY_H_
