// Chooses a request's tokens from logits.

#ifndef LIMBER_VM_GENERATE_SAMPLER_H_
#define LIMBER_VM_GENERATE_SAMPLER_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "limber/engine.h"

namespace limber::vm {

absl::Status CheckSampling(const Sampling& sampling, int64_t vocabulary_size);

class Sampler {
 public:
  Sampler(Sampling options, std::span<const Token> prompt);

  bool is_masked() const { return !mask_.empty(); }
  // It must allow some token.
  void SetMask(std::span<const uint32_t> mask) { mask_.assign(mask.begin(), mask.end()); }

  // Fills in the next token and its log-probabilities. It overwrites `logits`.
  void Choose(std::span<float> logits, Generated& result);

 private:
  void Adjust(std::span<float> logits) const;
  Token Draw(std::span<const float> logits, Token likeliest) const;

  Sampling options_;
  std::vector<uint32_t> mask_;
  absl::flat_hash_map<Token, int64_t>
      counts_;  // In the output. A token of the prompt has 0 or more.
  uint64_t chosen_ = 0;
};

}  // namespace limber::vm

#endif  // LIMBER_VM_GENERATE_SAMPLER_H_
