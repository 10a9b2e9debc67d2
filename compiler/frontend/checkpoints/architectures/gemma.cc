// Gemma 3's text model. It normalises before and after each sublayer, and most of its layers see
// only a window, with a rotary embedding of their own.

#include <cmath>

#include "compiler/frontend/checkpoints/architectures/architectures.h"

namespace limber::compiler::checkpoints {
namespace {

// GGUF does not store it. It is the head size in all but the largest model, which has 62 layers.
int64_t QueryScalar(const Config& config, const Sizes& sizes) {
  if (!config.is_gguf()) return config.Size({"query_pre_attn_scalar"}, 256);
  return sizes.layers == 62 ? sizes.width / sizes.heads : sizes.head_size;
}

Rotary LocalRotary(const Decoder& decoder) {
  const Config& config = decoder.config();
  const int64_t size = decoder.sizes().head_size;
  if (config.Section("rope_parameters").Has({"sliding_attention"}))
    return ReadRotary(RotarySection(config, "sliding_attention"), decoder.weights(), size, 10'000);
  return PlainRotary(
      config.FindNumber({"rope_local_base_freq", "rope.freq_base_swa"}).value_or(10'000), size);
}

}  // namespace

// Published settings leave out whatever has its default.
Sizes Gemma3Sizes(const Config& config, const Weights& weights) {
  return {.layers = config.Size(kLayers, 26),
          .width = config.Size(kWidth, 2304),
          .heads = config.Size(kHeads, 8),
          .key_heads = config.Size(kKeyHeads, 4),
          .head_size = config.Size(kHeadSize, 256),
          .context = ReadContext(config, weights, 131'072)};
}

Tensor Gemma3(Decoder& decoder) {
  const Config& config = decoder.config();
  const Sizes& sizes = decoder.sizes();
  const auto norm = [&](Name name, const Tensor& x) {
    return decoder.RmsNorm(name, x, config.is_gguf() ? 0 : 1);
  };
  const Angles global =
      decoder.AnglesOf(ReadRotary(RotarySection(config), decoder.weights(), sizes.head_size, 1e6));
  const Angles local = decoder.AnglesOf(LocalRotary(decoder));
  const int64_t window = config.FindCount(kWindow).value_or(config.is_gguf() ? 0 : 4096);
  const int64_t period =
      config.Size({"sliding_window_pattern", "attention.sliding_window_pattern"}, 6);
  const double scale = 1 / std::sqrt(static_cast<double>(QueryScalar(config, sizes)));
  const auto attention = [&](const Tensor& x) {
    const bool slides =
        window > 0 && IsSliding(decoder).value_or((decoder.layer() + 1) % period != 0);
    const auto [query, key, value] = ProjectHeads(decoder, norm(kAttentionNorm, x));
    const Heads heads = decoder.Rotate({norm(kQueryNorm, query), norm(kKeyNorm, key), value},
                                       slides ? local : global);
    const Tensor mixed = decoder.Attend(heads, slides ? window : 0, scale);
    return norm({"post_attention_layernorm", "post_attention_norm"},
                decoder.Linear(kAttentionOutput, mixed, sizes.width));
  };
  const auto feed_forward = [&](const Tensor& x) {
    const Tensor y = GatedFeedForward(decoder, norm({"pre_feedforward_layernorm", "ffn_norm"}, x),
                                      "nn.gelu_tanh");
    return norm({"post_feedforward_layernorm", "post_ffw_norm"}, y);
  };
  const Tensor x = decoder.EmbedTokens(kEmbeddings) * std::sqrt(static_cast<double>(sizes.width));
  return decoder.Logits(norm(kFinalNorm, decoder.Layers("layers", x, attention, feed_forward)));
}

}  // namespace limber::compiler::checkpoints
