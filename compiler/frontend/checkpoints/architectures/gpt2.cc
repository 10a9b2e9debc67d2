// GPT-2, which learns an embedding for each position.

#include <cmath>

#include "compiler/frontend/checkpoints/architectures/architectures.h"

namespace limber::compiler::checkpoints {

Sizes Gpt2Sizes(const Config& config, const Weights& /*weights*/) {
  const int64_t width = config.Size({"n_embd", kWidth.gguf});
  const int64_t heads = config.Size({"n_head", kHeads.gguf});
  if (width % heads != 0)
    Fail("a width of ", width, " cannot be split evenly into ", heads, " heads");
  return {.layers = config.Size({"n_layer", kLayers.gguf}),
          .width = width,
          .heads = heads,
          .key_heads = heads,
          .head_size = width / heads,
          .context = config.Size({"n_positions", "context_length"}, 1024)};
}

Tensor Gpt2(Decoder& decoder) {
  const Config& config = decoder.config();
  const int64_t width = decoder.sizes().width;
  const auto linear = [&](Name name, const Tensor& x, int64_t outputs) {
    return config.is_gguf() ? decoder.Linear(name, x, outputs)
                            : decoder.TransposedLinear(name, x, outputs);
  };
  const auto attention = [&](const Tensor& x) {
    const Tensor all =
        linear({"attn.c_attn", "attn_qkv"}, decoder.LayerNorm({"ln_1", "attn_norm"}, x), 3 * width);
    const auto part = [&](int64_t i) { return decoder.InHeads(all.Part(1, i * width, width)); };
    double scale = config.FindFlag({"scale_attn_weights"}).value_or(true)
                       ? 1 / std::sqrt(static_cast<double>(decoder.sizes().head_size))
                       : 1;
    if (config.FindFlag({"scale_attn_by_inverse_layer_idx"}).value_or(false))
      scale /= static_cast<double>(decoder.layer() + 1);
    return linear({"attn.c_proj", "attn_output"},
                  decoder.Attend({part(0), part(1), part(2)}, 0, scale), width);
  };
  const auto feed_forward = [&](const Tensor& x) {
    const Tensor inner =
        linear({"mlp.c_fc", "ffn_up"}, decoder.LayerNorm({"ln_2", "ffn_norm"}, x), -1);
    return linear({"mlp.c_proj", "ffn_down"}, decoder.Activate(inner, "nn.gelu_tanh"), width);
  };
  const Tensor tokens = decoder.EmbedTokens({"wte", "token_embd"});
  const Tensor x = tokens + decoder.LookUp({"wpe", "position_embd"}, decoder.positions());
  return decoder.Logits(
      decoder.LayerNorm({"ln_f", "output_norm"}, decoder.Layers("h", x, attention, feed_forward)));
}

}  // namespace limber::compiler::checkpoints
